import numpy as np
import pytest

from bagmix.cli.evaluation import random_split
from bagmix.cli.examples import Examples
from bagmix.cli.trials import random_splits
from bagmix.data.outcome import Outcome


def test_classes_count_equally_in_the_mean():
    outcome = Outcome(np.arange(4), np.array(list("aaab")), np.array(list("aaaa")), np.ones(4))
    assert outcome.class_accuracy() == {"a": 1, "b": 0}
    assert outcome.mean_class_accuracy() == 0.5 and outcome.calibration_error() == 0.25


@pytest.mark.parametrize(("train_size", "expected"), [(0.7, [7, 14]), (3, [3, 3]), (15, [9, 15])])
def test_each_class_gets_its_quota(train_size, expected):
    labels = np.repeat([0, 1], [10, 20])
    train, test = random_split(labels, None, train_size, np.random.default_rng(0))
    assert np.bincount(labels[train]).tolist() == expected and sorted([*train, *test]) == list(range(30))


def test_groups_and_copies_stay_on_one_side(tmp_path):
    numbers = np.arange(40)
    contents, groups = np.where(numbers % 8 == 2, numbers - 1, numbers), numbers // 2
    files = [tmp_path / str(number) for number in numbers]
    for file, content in zip(files, contents, strict=True):
        file.write_text(str(content))
    examples = Examples.of_files(files, ["a", "b"] * 20, list(map(str, groups)))
    sides = random_splits(examples, 20, 0.5, seed=0)
    assert len({tuple(train) for train, _ in sides}) > 1
    for train, test in sides:
        assert not set(groups[train]) & set(groups[test]) and not set(contents[train]) & set(contents[test])


def test_a_class_that_cannot_be_tested_is_named():
    with pytest.warns(UserWarning, match="'rare'"):
        random_splits(Examples(list("pqr"), list("xyz"), np.array(["a", "a", "rare"])), 1, 0.5, seed=0)


def test_one_group_cannot_be_split():
    with pytest.raises(ValueError, match="nothing is left to test"):
        random_split(np.array([0, 0, 1, 1]), ["p"] * 4, 0.5, np.random.default_rng(0))
