"""scikit-learn's output protocol, for steps that give no dense table."""

from typing import Self

import numpy as np
from sklearn.base import TransformerMixin

from bagmix.utils.typing import Labels


class KeepsOutputType(TransformerMixin, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """A step whose output, bags or a sparse matrix, makes no data frame. A pipeline still asks it to `set_output`."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__(auto_wrap_output_keys=None)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Change nothing: the output keeps its type, and only later steps give data frames.

        Parameters
        ----------
        transform : {"default", "pandas", "polars"}, default=None
            Ignored.

        Returns
        -------
        self
        """
        return self


class MakesBags(KeepsOutputType):
    def get_feature_names_out(self, input_features: object = None) -> Labels:
        """Name the one thing that each input becomes.

        Parameters
        ----------
        input_features : None, default=None
            Ignored.

        Returns
        -------
        ndarray of shape (1,)
            The string "bag".
        """
        return np.array(["bag"], object)
