"""Runs the manual's examples on the real data sets, and writes their output and pictures into it: make guides

A page's `python` and `console` blocks run in order, in one folder, where `data` is the folder of data sets. In a
`console` block, what follows a `$` line is its output. A `text` block straight after a `python` one is that block's.
"""

import io
import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import chdir, redirect_stdout
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("BAGMIX_DATA", ROOT.parent / "shared" / "data")).resolve()
_BLOCK = re.compile(r"^```(python|console)\n(.*?)^```\n(\n```text\n.*?^```\n)?", re.DOTALL | re.MULTILINE)


def has_examples(text: str) -> bool:
    return _BLOCK.search(text) is not None


def run_page(text: str) -> tuple[str, dict[str, Any]]:
    """Runs in the current folder. Returns the page with fresh output, and the names that its Python defined."""
    names: dict[str, Any] = {"__name__": "example"}  # so that a part under `if __name__ == "__main__"` is left out
    if "data/" in text:
        Path("data").symlink_to(DATA, target_is_directory=True)

    def run_block(block: re.Match[str]) -> str:
        kind, code, shown = block.groups()
        if kind == "console":
            commands = re.findall(r"^\$ (.*)", code, re.MULTILINE)
            transcript = "".join(f"$ {command}\n{_output(command)}" for command in commands)
            return f"```console\n{transcript}```\n{shown or ''}"
        with redirect_stdout(io.StringIO()) as printed:
            exec(code, names)
        return f"```python\n{code}```\n" + (f"\n```text\n{printed.getvalue()}```\n" if shown else "")

    return _BLOCK.sub(run_block, text), names


def _output(command: str) -> str:
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(
        command, shell=True, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=500
    )
    if done.returncode:
        raise RuntimeError(f"{command}: {done.stdout.decode()}")
    return done.stdout.decode()


def main() -> None:
    os.environ["MPLBACKEND"] = "agg"
    for page in [Path(name).resolve() for name in sys.argv[1:]] or sorted(ROOT.glob("docs/*.md")):
        if has_examples(text := page.read_text("utf-8")):
            with tempfile.TemporaryDirectory() as folder, chdir(folder):
                page.write_text(run_page(text)[0], "utf-8")
                for picture in Path().glob("*.png"):
                    if f"(figures/{picture})" in text:
                        shutil.copy(picture, page.parent / "figures")


if __name__ == "__main__":
    main()
