"""The step from texts to counts in models that were saved before `TextVectorizer`."""

from sklearn.feature_extraction.text import CountVectorizer

from bagmix.utils.outputs import KeepsOutputType


class WordCounter(KeepsOutputType, CountVectorizer):
    """A `CountVectorizer` that takes `set_output`, and passes a Series' index on to the next step."""

    # `KeepsIndex` wraps only the methods that a class has itself.
    transform = CountVectorizer.transform
    fit_transform = CountVectorizer.fit_transform
