import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import clone

from bagmix import recipe
from bagmix.recipes.table import METHODS

PICTURES = list(np.random.default_rng(0).integers(0, 256, (8, 72, 72, 3), np.uint8))
LABELS = np.arange(8) % 2

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.mark.parametrize("method", METHODS)
def test_a_picture_pipeline_gives_named_frames(method):
    topics = {"topics": 2} if "topics" in METHODS[method].options else {}
    plain = recipe(method, components=3, **topics).fit(PICTURES, LABELS)
    framed = clone(plain).set_output(transform="pandas").fit(PICTURES, LABELS)
    if METHODS[method].classifies:
        assert_array_equal(framed.predict(PICTURES), plain.predict(PICTURES))
        plain, framed = plain[:-1], framed[:-1]
    names, output = plain.get_feature_names_out(), framed.transform(PICTURES)
    if names.tolist() == ["bag"]:
        assert_array_equal(output[0].descriptors, plain.transform(PICTURES)[0].descriptors)
    elif sparse.issparse(output):
        assert output.shape[1] == len(names)
    else:
        assert isinstance(output, pd.DataFrame) and output.columns.tolist() == names.tolist()
        assert_array_equal(output, plain.transform(PICTURES))
