"""Which of a bag's rows spoke for a model's answer.

Under a linear model, a row's evidence is the slope of the answer's score with respect to the row's weight in its bag:
to first order, what the score would lose without the row. The chain rule takes the score's slopes back through each
step of the pipeline. `slopes` always means those with respect to a step's output.
"""
