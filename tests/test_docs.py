import re
import warnings
from importlib.util import find_spec
from pathlib import Path

import pytest
from sklearn.metrics import adjusted_rand_score

import bagmix
from tools.guides import has_examples, run_page

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
# What each guide's words claim of its result. The digits that it prints differ a little between processors.
GUIDES = {
    "clustering.md": lambda found: adjusted_rand_score(found["wine"].target, found["clusters"]) > 0.85,
    "text.md": lambda found: any("space" in words and "nasa" in words for words in found["lda"].top_words(10)),
    "classifying.md": lambda found: (found["predicted"] == found["truth"]).mean() > 0.86,
    "own-vectors.md": lambda found: found["accuracy"] > 0.8,
    "verifying.md": lambda found: found["errors"].min() < 0.04,
    "searching.md": lambda found: found["right"].sum() > 90,
}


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
    assert len(fresh.splitlines()) == len(text.splitlines()), "the output has changed; run make guides"
    if page.name in GUIDES:
        (picture,) = re.findall(r"\(figures/(.*)\)", text)
        assert Path(picture).exists() and GUIDES[page.name](names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / target).exists(), target


def test_the_api_page_lists_every_public_name():
    listed = re.findall(r":: bagmix\.([\w.]+)", (ROOT / "docs/api.md").read_text("utf-8"))
    assert sorted(listed) == sorted([*bagmix.__all__, *(f"compat.{name}" for name in bagmix.compat.__all__)])
