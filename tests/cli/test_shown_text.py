"""Users' text stays text, in the terminal and in the pages."""

import base64
import os
import re
import subprocess
import sys
import unicodedata
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bagmix.utils.printable import printable

CODES, SPELT = "\x1b[2J\x07\x9b", r"\x1b[2J\x07\x9b"


def controls(text):
    return {letter for letter in text if unicodedata.category(letter) == "Cc"} - {"\n", "\t"}


@settings(derandomize=True)
@given(st.text())
def test_printable_text_has_no_controls_and_other_text_is_unchanged(text):
    assert not controls(printable(text))
    assert printable(text) == text or controls(text) or {"\ufffe", "\uffff"} & set(text)


@pytest.mark.posix
def test_escape_codes_in_labels_and_names_are_spelt_out(cli):
    os.rename("bags/a", f"bags/{CODES}")
    Path(f"bags/b/{CODES}.npz").write_text("damaged")
    method = ("--method", "gmm", "--skip-unreadable")
    results = [
        cli("train", "bags", *method, "-o", "model"),
        cli("predict", "model", "bags", "--skip-unreadable"),
        cli("evaluate", "bags", *method, "--report", "report.html"),
        cli.run("predict", "model", "bags"),
    ]
    for result in results:
        assert SPELT in result.err and not controls(result.out + result.err)
    assert results[1].rows[0]["label"] == SPELT and SPELT in results[2].out
    page = Path("report.html").read_text()
    charts = re.findall(r"svg\+xml;base64,([^\"]+)", page)
    assert len(charts) == 2 and not controls(page)
    for chart in charts:
        assert SPELT in ElementTree.fromstring(base64.b64decode(chart)).itertext()


@pytest.mark.posix
def test_words_that_the_locale_lacks_are_spelt_out(cli):
    Path("words.txt").write_text("\n".join(f"café{number}" for number in range(8)), "utf-8")
    words = ["train", "corpus.dat", "--vocabulary", "words.txt", "--method", "lda", "--topics", "2", "-o", "model"]
    ascii_only = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    result = subprocess.run([sys.executable, "-m", "bagmix", *words], env=ascii_only, capture_output=True, timeout=120)
    assert result.returncode == 0 and rb"caf\xe90" in result.stdout
