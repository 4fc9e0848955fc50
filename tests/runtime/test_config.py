import numpy as np
import pytest

import bagmix
from bagmix.runtime.memory import memory_limit

ROWS, COUNTS, LABELS = (
    np.random.default_rng(0).normal(size=(200, 3)),
    np.eye(3, 6)[np.arange(9) % 3] * 5,
    np.arange(9) % 3,
)
TOPIC_MODELS = [bagmix.LDA, bagmix.ClassLDA, bagmix.ClassSpecificLDA, bagmix.SupervisedLDA, bagmix.MedLDA]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("kind", [bagmix.GaussianMixture, bagmix.KMeans, *TOPIC_MODELS])
def test_verbose_shows_the_score_and_changes_nothing(kind, capsys):
    X, results = COUNTS if kind in TOPIC_MODELS else ROWS, []
    for verbose in (False, True):
        results.append(kind(2, max_iter=3, verbose=verbose, random_state=0).fit(X, LABELS).score(X, LABELS))
        shown = capsys.readouterr()
        assert not shown.out and ("score -" in shown.err) == verbose
    assert results[0] == results[1]


def test_contexts_nest_and_end(capsys):
    before, encoder = bagmix.info()["threads"], bagmix.VLAD(bagmix.KMeans(2)).fit([ROWS])
    with bagmix.config_context(threads=5, progress=True):
        with bagmix.config_context(progress=False):
            encoder.transform([ROWS])
            assert bagmix.info()["threads"] == 5 and not capsys.readouterr().err
        encoder.transform([ROWS] * 3)
        assert "3/3" in capsys.readouterr().err
    assert bagmix.info()["threads"] == before


@pytest.mark.parametrize("setting", [{"threads": 0}, {"threads": 1.5}, {"progress": "yes"}, {"client": 3}])
def test_a_wrong_setting_is_named(setting):
    if "client" in setting:
        pytest.importorskip("distributed")
    with pytest.raises(ValueError, match=next(iter(setting))), bagmix.config_context(**setting):
        pass


def test_the_machines_memory_is_known():
    assert 2**28 < memory_limit() < 2**46
