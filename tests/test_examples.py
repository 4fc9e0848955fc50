import runpy
import sys
from pathlib import Path

import pytest

import bagmix

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        return runpy.run_path(str(EXAMPLES / name), run_name="__main__")

    monkeypatch.chdir(tmp_path)
    return run


def test_the_scene_classifier_is_saved_and_classifies(run):
    names = run("scene_classifier.py")
    assert bagmix.load("scenes.bagmix").score(names["test"], names["test_labels"]) > 0.8


def test_true_speakers_outscore_impostors(run):
    assert run("background_adaptation.py")["error_rate"] < 0.02


def test_speakers_are_verified_on_real_frames(run, data):
    assert run("background_adaptation.py", data / "librispeech-mfcc.npz")["error_rate"] < 0.04


def test_css_lda_sees_what_the_flat_model_cannot(run):
    names = run("css_lda_corpus.py")
    flat, css_lda = (names[model].score(names["test"], names["test_labels"]) for model in ("flat", "model"))
    assert flat < 0.6 and css_lda > 0.9


def test_css_lda_on_a_corpus_file(run, data):
    folder = data / "labelme-counts"
    names = run("css_lda_corpus.py", folder / "train-data.dat", folder / "train-label.dat")
    assert names["model"].score(names["test"], names["test_labels"]) > 0.5
