import math
import re
import warnings
from importlib.util import find_spec
from itertools import zip_longest
from pathlib import Path

import pytest
from sklearn.metrics import adjusted_rand_score

import bagmix
from tools.guides import has_examples, run_page

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
# What each guide's words claim of its result.
GUIDES = {
    "clustering.md": lambda found: adjusted_rand_score(found["penguins"]["species"], found["clusters"]) > 0.75,
    "text.md": lambda found: any("space" in words and "nasa" in words for words in found["lda"].top_words(10)),
    "classifying.md": lambda found: (found["predicted"] == found["truth"]).mean() > 0.86 and found["right"].sum() > 90,
    "own-vectors.md": lambda found: found["accuracy"] > 0.8 and found["errors"].min() < 0.04,
}
NUMBER = re.compile(r"(?<![\w.])-?\d+(?:,\d{3})*(?:\.\d*)?%?(?!\w)")


def is_near(shown, printed):
    """Processors round differently. That moves a figure by up to 1%, or by one in its last place if it is rounded."""
    digits = [number.replace(",", "").rstrip("%") for number in (shown, printed)]
    decimals = max(len(each.partition(".")[2]) for each in digits)
    is_rounded = decimals > 0 or shown.endswith("%")
    last_place = 10.0**-decimals if is_rounded else 0
    return math.isclose(float(digits[0]), float(digits[1]), rel_tol=0.01, abs_tol=1.5 * last_place)


def wording(line):
    """The line without its figures, and without the spaces that NumPy pads them with."""
    marked = NUMBER.sub(lambda number: "#%" if number[0].endswith("%") else "#", line)
    return re.sub(r"\s*(#%?)\s*", r"\1", marked).split()


def changed_lines(page, fresh):
    changed = []
    for shown, printed in zip_longest(page.splitlines(), fresh.splitlines(), fillvalue="(no line)"):
        figures = zip(NUMBER.findall(shown), NUMBER.findall(printed), strict=True)
        if wording(shown) != wording(printed) or not all(is_near(*pair) for pair in figures):
            changed.append((shown, printed))
    return changed


@pytest.mark.parametrize(
    ("shown", "printed", "agrees"),
    [
        ("[-0.   0.5]", "[0.  0.6]", True),
        ("90.4% of 1,734 are right", "90.6% of 1,731 are right", True),
        ("85% space nasa", "86% space nasa", True),
        ("85% space nasa", "85% space god", False),
        ("85% space nasa", "85 space nasa", False),
        ("85% space nasa", "utter nonsense", False),
        ("90.4% are right", "80.4% are right", False),
        ("which has 2 classes", "which has 3 classes", False),
        ("impostors -0.27", "impostors 0.27", False),
        ("image_0001.jpg", "image_0002.jpg", False),
        ("[0.3 0.7]", "[0.3 0.7 0.]", False),
        ("one line", "one line\nand another", False),
    ],
)
def test_only_rounding_may_differ_from_the_documented_output(shown, printed, agrees):
    page = f"```python\nprint({printed!r})\n```\n\n```text\n{shown}\n```\n"
    fresh, _ = run_page(page)
    assert (not changed_lines(page, fresh)) == agrees


@pytest.mark.posix
@pytest.mark.parametrize(
    "page", [page for page in PAGES if has_examples(page.read_text("utf-8"))], ids=lambda page: page.name
)
def test_the_examples_print_and_draw_what_the_page_shows(page, tmp_path, monkeypatch, skip_unless, request):
    text = page.read_text("utf-8")
    skip_unless(find_spec("transformers") or "DeepPatches(" not in text, "needs the extra deep")
    if "data/" in text:
        request.getfixturevalue("data")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        fresh, names = run_page(text)
    assert not changed_lines(text, fresh), "the output has changed; run make guides"
    if page.name in GUIDES:
        pictures = re.findall(r"\(figures/(.*)\)", text)
        assert pictures and all(Path(picture).exists() for picture in pictures)
        assert GUIDES[page.name](names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / target).exists(), target


def test_the_api_page_lists_every_public_name():
    listed = re.findall(r":: bagmix\.([\w.]+)", (ROOT / "docs/api.md").read_text("utf-8"))
    assert sorted(listed) == sorted([*bagmix.__all__, *(f"compat.{name}" for name in bagmix.compat.__all__)])
