import json
from dataclasses import replace

import pytest

from bagmix.benchmark import cases, rounds, timing
from bagmix.benchmark.wording import processor_name


@pytest.fixture
def one_round(monkeypatch):
    monkeypatch.setattr(rounds, "SECONDS_A_CASE", 0)
    monkeypatch.setattr(timing, "REST_SECONDS", 0)


def test_json_is_alone_on_standard_output_and_has_both_qualities(cli, one_round):
    run = cli("bench", "--json", "--threads", 1)
    report = json.loads(run.out)
    assert (report["processor"], report["threads"]) == (processor_name(), 1)
    *fits, fisher = report["results"]
    assert [fit["name"] for fit in fits] == ["Diagonal mixture", "Full mixture", "k-means", "LDA"]
    for fit in fits:
        ours, peer = fit["bagmix"], fit["scikit_learn"]
        assert ours["quality"] != peer["quality"]
        assert ours["quality"] == pytest.approx(peer["quality"], rel=0.5)
        assert fit["times_as_fast"] == peer["seconds"] / ours["seconds"]
    assert fisher["bagmix"]["quality"] == pytest.approx(1, abs=1e-3)
    assert fisher["scikit_learn"] is fisher["times_as_fast"] is None
    assert [line[:5] for line in run.err.splitlines()] == [f"[{number}/5]" for number in range(1, 6)]


def test_the_text_names_the_machine_and_each_sides_time_and_quality(cli, monkeypatch):
    contest = cases.Contest("ten rows", lambda: 2, lambda: 7, lambda outcome: outcome / 10)
    paired = cases.Case("Paired", "error", False, lambda size: contest, 1, 1)
    alone = replace(paired, name="Alone", contest=lambda size: replace(contest, peer=None))
    monkeypatch.setattr(cases, "CASES", [paired, alone])
    monkeypatch.setattr(rounds, "once", lambda work: (work(), work()))
    lines = [" ".join(line.split()) for line in cli("bench", "--threads", 1).out.splitlines()]
    assert lines[1].startswith(" ".join(["Processor:", *processor_name().split()]))
    assert lines[2:9] == [
        "Threads: 1",
        "",
        "Paired: ten rows",
        "seconds error (lower is better)",
        "bagmix 2 0.2000",
        "scikit-learn 7 0.7000",
        "bagmix is 3.5 times as fast",
    ]
    assert lines[-1] == "scikit-learn has no such method"


@pytest.mark.parametrize(("seconds_a_row", "last_size"), [(1e-9, 64_000), (2e-4, 32_000), (1e-3, 4000), (1e-2, 1000)])
def test_a_slower_machine_gets_smaller_inputs_and_ends_in_time(monkeypatch, seconds_a_row, last_size):
    spent = []
    monkeypatch.setattr(rounds, "perf_counter", lambda: sum(spent))
    monkeypatch.setattr(rounds, "once", lambda work: (1, work()))

    def contest(size):
        return cases.Contest(str(size), lambda: spent.append(size * seconds_a_row), None, lambda outcome: 0)

    result = rounds.largest_round(cases.Case("Made up", "none", True, contest, 1000, 64_000), lambda work: None)
    assert result.work == str(last_size)
    assert sum(spent) <= rounds.SECONDS_A_CASE
