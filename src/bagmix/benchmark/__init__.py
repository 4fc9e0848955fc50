"""What `bagmix bench` runs. The comparisons in the repository share its clock and its scores."""
