import re
import runpy
from importlib.util import find_spec
from pathlib import Path

import pytest

import bagmix

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_the_python_examples_run(page, tmp_path, monkeypatch, skip_unless):
    skip_unless(find_spec("transformers") or "DeepPatches(" not in page.read_text("utf-8"), "needs the extra deep")
    monkeypatch.chdir(tmp_path)
    Path("example.py").write_text("\n".join(examples(page)), "utf-8")
    assert "bagmix" in runpy.run_path("example.py")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / target).exists(), target


def test_the_api_page_lists_every_public_name():
    listed = re.findall(r":: bagmix\.([\w.]+)", (ROOT / "docs/api.md").read_text("utf-8"))
    assert sorted(listed) == sorted([*bagmix.__all__, *(f"compat.{name}" for name in bagmix.compat.__all__)])
