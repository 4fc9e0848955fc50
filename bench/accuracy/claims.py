"""Each of the papers' claims, judged on the results by one rule: a lead counts if every split shows it."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from bench.accuracy.record import Results
from bench.accuracy.tables import COLUMNS, by_split, mean_and_deviation
from bench.accuracy.trials import TOPIC_COUNTS, Trial
from bench.pages import table

_HARDLY = 1.0  # points of accuracy
_CLEAR_ON_ONE_SPLIT = 2.0  # points; about the standard error on C50's 500 test pictures


class Claim(NamedTuple):
    text: str
    method: str
    rival: str
    beats: bool = True


CLAIMS = (
    Claim("Adaptation beats per-class mixtures", "agmm", "gmm"),
    Claim("Adaptation beats bags of words", "agmm", "bow-svm"),
    Claim("The pyramid helps", "agmm-sp", "agmm"),
    Claim("Predictive histograms beat plain ones", "ph-max", "plain-max"),
    Claim("The same, with count pooling", "ph-svm-sp", "plain-svm-sp"),
    Claim("ts-LDA does not beat the flat model", "ts-lda", "flat", beats=False),
    Claim("ts-cLDA does not beat the flat model", "ts-clda", "flat", beats=False),
    Claim("ts-sLDA does not beat the flat model", "ts-slda", "flat", beats=False),
    Claim("css-LDA beats the flat model", "css-lda", "flat"),
    Claim("css-LDA-vec beats the flat model", "css-lda-vec", "flat"),
    Claim("css-LDA-vec beats BoW-vec", "css-lda-vec", "bow-vec"),
    Claim("css-LDA-vec beats LDA-vec", "css-lda-vec", "lda-vec"),
)


def finding(leads: np.ndarray, beats: bool) -> str:
    margin = _CLEAR_ON_ONE_SPLIT if len(leads) == 1 else 0
    if not ((leads > margin).all() or (leads < -margin).all()):
        return "Unclear"
    return "Held" if (leads[0] > 0) == beats else "Failed"


def verdict(findings: dict[str, str]) -> str:
    """The commonest finding, and then the exceptions."""
    (usual, _), *others = Counter(findings.values()).most_common()
    places = {other: [place for place in findings if findings[place] == other] for other, _ in others}
    return "; ".join([f"**{usual}**", *(f"{other.lower()} on {' and '.join(places[other])}" for other in places)])


def claims_table(results: Results) -> str:
    rows = []
    for claim in CLAIMS:
        leads = {
            column: ours - by_split(results, column, claim.rival)
            for column in COLUMNS
            if len(ours := by_split(results, column, claim.method))
        }
        findings = {column: finding(lead, claim.beats) for column, lead in leads.items()}
        cells = (mean_and_deviation(leads[column], "+.1f") if column in leads else "" for column in COLUMNS)
        rows.append([claim.text, f"`{claim.method}` less `{claim.rival}`", *cells, verdict(findings)])
    return table(["Claim", "Lead", *COLUMNS, "Here"], rows)


def supervision_table(results: Results) -> str:
    """Whether labels hardly change the topics."""
    rows = []
    for method in ("clda", "slda"):
        joint, without = (
            np.array([results[Trial("N13", "sift", 0, name, n_topics=count)] for count in TOPIC_COUNTS])
            for name in (method, f"{method}-unsupervised")
        )
        shifts = results[Trial("N13", "sift", 0, f"{method}-topic-shift", n_topics=30)]
        holds = {
            f"{count} topics": abs(gain) < _HARDLY for count, gain in zip(TOPIC_COUNTS, joint - without, strict=True)
        }
        holds["distance"] = shifts["labels"] < shifts["seed"]
        findings = {test: "Held" if held else "Failed" for test, held in holds.items()}
        gains = (f"{gain:+z.1f}" for gain in joint - without)
        rows.append([f"`{method}`", *gains, f"{shifts['labels']:.3f}", f"{shifts['seed']:.3f}", verdict(findings)])
    gain_columns = (f"Gain, {count} topics" for count in TOPIC_COUNTS)
    return table(["Method", *gain_columns, "Moved by the labels", "Moved by another seed", "Here"], rows)
