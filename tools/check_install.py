"""Installs bagmix as a user would, in a new environment outside the checkout, and runs its demo there."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from pathlib import Path, PurePosixPath

ROOT = Path(__file__).resolve().parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
_WHEEL_SUFFIXES = {".py", ".pyi", ".so", ".html", ".typed"}
_SECONDS_FOR_A_STEP = 2 * 3600  # the longest is the whole test suite


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", choices=["wheel", "sdist", "git"], help="`make dist` builds the first two")
    parser.add_argument("--python", default=sys.executable, help="the interpreter to install for")
    parser.add_argument("--lowest", action="store_true", help="take the lowest versions that bagmix declares")
    parser.add_argument("--test", action="store_true", help="run the test suite on the installed package too")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        tools = Path(folder, "env", "bin")
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

        def run(*command: str | Path) -> None:
            subprocess.run(command, check=True, cwd=folder, env=environment, timeout=_SECONDS_FOR_A_STEP)

        run(options.python, "-m", "venv", tools.parent)
        install: list[str | Path] = [tools / "python", "-m", "pip", "install", "--quiet", "--no-compile"]
        if options.lowest:
            Path(folder, "lowest.txt").write_text("\n".join(lowest_versions()))
            install += ["--constraint", "lowest.txt"]
        if options.source == "wheel":
            (wheel,) = ROOT.glob("dist/*.whl")
            check_contents(wheel)
            environment["PATH"] = str(tools)  # so there is no compiler
            run(*install, "--only-binary=:all:", wheel)
        else:
            run(*install, *(ROOT.glob("dist/*.tar.gz") if options.source == "sdist" else [f"git+{ROOT.as_uri()}"]))
        run(tools / "bagmix", "info")
        run(tools / "bagmix", "demo")
        if options.test:
            environment["PATH"] = f"{tools}{os.pathsep}{os.environ['PATH']}"
            run(*install, *PROJECT["dependency-groups"]["test"])
            run(tools / "python", "-m", "pytest", "--quiet", ROOT / "tests")


def lowest_versions() -> list[str]:
    project = PROJECT["project"]
    requirements = [
        *project["dependencies"],
        *(each for extra in project["optional-dependencies"].values() for each in extra),
    ]
    # A constraint cannot name an extra.
    return [f"{name.partition('[')[0]}=={version}" for name, version in (each.split(">=") for each in requirements)]


def check_contents(wheel: Path) -> None:
    with zipfile.ZipFile(wheel) as archive:
        files = [PurePosixPath(name) for name in archive.namelist() if not name.endswith("/")]
    names = {file.name for file in files}
    licences = re.findall(r"LICENSES/(\S+)", (ROOT / "NOTICE").read_text("utf-8"))
    needed = ["py.typed", "_kernels.pyi", "_kernels.abi3.so", "LICENSE", "NOTICE", *licences]
    faults = [f"it lacks {name}" for name in needed if name not in names]
    faults += [
        f"it holds {file}"
        for file in files
        if file.parts[0] != "bagmix.libs"
        and not file.parts[0].endswith(".dist-info")
        and (file.parts[0] != "bagmix" or file.suffix not in _WHEEL_SUFFIXES or file.name.startswith("test_"))
    ]
    if not any(name.startswith(("libgomp", "libomp")) for name in names):
        faults.append("it carries no OpenMP")
    if "-cp311-abi3-manylinux" not in wheel.name:
        faults.append("it is not tagged cp311-abi3-manylinux")
    if faults:
        sys.exit(f"{wheel.name}: {'; '.join(faults)}")


if __name__ == "__main__":
    main()
