import numpy as np
import pytest

from bagmix import AdaptedGMMClassifier, HistogramSVM
from bagmix.data.labels import encode_labels


@pytest.mark.parametrize(
    "pair",
    [
        ("Coast", "coast"),
        ("coast", "coast "),
        ("open country", "open_country"),
        ("cafe\u0301", "caf\u00e9"),
        ("coast", "\ufeffcoast"),
        ("1", "1.0"),
        ("01", "1"),
        ("1", "1E+00"),
        ("coast", "coast."),
    ],
)
def test_two_spellings_are_named_and_stay_two_classes(pair):
    with pytest.warns(UserWarning, match="differ only in how they were typed") as caught:
        classes, _ = encode_labels([*pair, "forest"], 3, "bags")
    assert len(classes) == 3 and " and ".join(map(ascii, pair)) in str(caught[0].message)


@pytest.mark.parametrize("marker", ["n/a", "NaN", "NULL", "?", "", " ", "#N/A", "#REF!", np.nan])
def test_a_marker_of_a_missing_value_is_named(marker):
    with pytest.warns(UserWarning, match="may mark a missing label"):
        HistogramSVM(C=1).fit(np.eye(3), ["coast", "forest", marker])


@pytest.mark.parametrize("missing", [None, np.nan])
def test_a_missing_value_is_refused_with_its_place(missing):
    with pytest.raises(ValueError, match=r"y\[1\] is .*missing"):
        encode_labels(np.array(["coast", missing, "forest"], object), 3, "bags")


@pytest.mark.filterwarnings("error")
def test_labels_that_really_differ_pass():
    labels = ["1", "-1", "1.5", "15", "A", "A-", "A+", "C", "C++", "1-12", "11-2", "1_12", "11_2", "か", "が"]
    assert len(encode_labels(labels, len(labels), "bags")[0]) == len(labels)


def test_added_labels_are_compared_with_the_models():
    bags = list(np.random.default_rng(0).normal(size=(3, 30, 2)))
    model = AdaptedGMMClassifier(2, random_state=0).fit(bags[:2], ["coast", "forest"])
    with pytest.warns(UserWarning, match="'Coast' and 'coast'"):
        model.partial_fit(bags[2:], ["Coast"])
