import numpy as np
import pytest

from bench import pages
from bench.accuracy import claims, record, tables
from bench.accuracy.__main__ import PARTS
from bench.accuracy.figures import draw_figures
from bench.accuracy.splits import Split
from bench.accuracy.trials import Trial, all_trials


def made_up(trial):
    if trial.method.endswith("-topic-shift"):
        return {"labels": 0.1, "seed": 0.3}
    return [0.01, 0.03] if trial.method == "mean-topic-divergence" else 70.0 + trial.seed


@pytest.fixture
def results():
    return {trial: made_up(trial) for trial in all_trials()}


def test_the_trials_fill_every_table_and_figure(results, tmp_path):
    manual = (pages.DOCS / "accuracy.md").read_text("utf-8")
    for part, text in PARTS.items():
        assert "nan" not in text(results) and f"<!-- {part} -->" in manual
    assert "| `flat` | 71.0 ± 1.0 *(74.91 ± 0.38)* | 71.0 ± 1.0 |" in tables.topic_table(results)
    draw_figures(results, tmp_path)
    assert len([figure for figure in tmp_path.iterdir() if f"figures/{figure.name}" in manual]) == 3


def test_a_claim_needs_a_lead_on_every_split(results):
    def pyramid_verdict():
        return next(line for line in claims.claims_table(results).splitlines() if "pyramid" in line).split(" | ")[-1]

    assert pyramid_verdict() == "**Unclear** |"
    results.update({trial: value + 1 for trial, value in results.items() if trial.method == "agmm-sp"})
    assert pyramid_verdict() == "**Held** |"
    results[Trial("N8", "sift", 2, "agmm-sp")] -= 1.1
    assert pyramid_verdict() == "**Held**; unclear on N8 |"


@pytest.mark.parametrize(
    ("leads", "expected"),
    [([-0.01, 5, 5], "Unclear"), ([1, 1, 1], "Failed"), ([-1, -1, -1], "Held"), ([-1], "Unclear"), ([-3], "Held")],
)
def test_a_claim_not_to_beat_is_as_hard_to_hold(leads, expected):
    assert claims.finding(np.array(leads), beats=False) == expected


def test_a_stopped_run_measures_only_what_is_missing(tmp_path, monkeypatch):
    trials, measured, path = all_trials()[:3], [], tmp_path / "results.jsonl"
    monkeypatch.setattr(Trial, "split", lambda trial: "a split")
    monkeypatch.setattr(record, "measure", lambda trial, _: measured.append(trial) or len(measured))
    record.run_missing(trials[:2], path)
    path.write_text(path.read_text()[:-5])  # killed while writing the second
    assert list(record.run_missing(trials, path).values()) == [1, 3, 4]
    assert record.read_results(path) == dict(zip(trials, [1, 3, 4], strict=True))


def test_a_scene_split_keeps_duplicates_on_one_side(data):
    split = Split.of_scenes("N15", "sift", seed=1)
    train, test = ({split.files[place].read_bytes() for place in side} for side in (split.train, split.test))
    assert len(train) + len(test) == 4485 - 18 and not train & test
    assert set(np.unique(split.labels[split.train], return_counts=True)[1]) == {100}
