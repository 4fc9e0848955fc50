import re
from pathlib import Path

from typer.main import get_command

from bagmix.cli import app
from bagmix.workflows.recipes.table import METHODS

DOCS = Path(__file__).parents[2] / "docs"
MANUAL = (DOCS / "command-line.md").read_text("utf-8")


def test_it_names_every_command_and_option():
    for name, command in get_command(app).commands.items():
        assert f"`bagmix {name}" in MANUAL
        for option in (option for parameter in command.params for option in parameter.opts if option[0] == "-"):
            assert re.search(f"`{option}[ `]", MANUAL), option


def test_it_gives_each_method_its_own_options():
    section = (DOCS / "methods.md").read_text("utf-8").split("## All the methods")[1].split("\n## ")[0]
    rows = dict(re.findall(r"^\| `([\w-]+)` \|(.*)", section, re.MULTILINE))
    assert rows.keys() == METHODS.keys()
    for name, method in METHODS.items():
        assert re.findall(r"--[\w-]+", rows[name]) == ["--" + option.replace("_", "-") for option in method.options]
        assert ("| yes |" in rows[name]) == method.takes_corpus
