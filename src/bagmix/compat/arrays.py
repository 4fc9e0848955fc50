"""scikit-learn computes in the type of its input, and programs rely on the type of what it returns."""

import numpy as np


def result_type(X: object) -> type[np.floating]:
    types = getattr(X, "dtypes", [getattr(X, "dtype", None)])  # a data frame has one for each column
    return np.float32 if {str(each).lower() for each in types} == {"float32"} else np.float64
