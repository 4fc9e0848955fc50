"""Runs a script with our classes in scikit-learn's place: python -m bagmix.compat SCRIPT [ARGUMENT...]"""

import argparse
import os
import runpy
import sys

from bagmix.compat.patching import patch_sklearn


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bagmix.compat", description=__doc__.partition(":")[0])
    parser.add_argument("script")
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    script = parser.parse_args().script
    if not os.path.exists(script):
        parser.error(f"there is no script {script!r}")
    sys.argv = sys.argv[sys.argv.index(script, 1) :]
    sys.path[0] = os.path.dirname(os.path.realpath(script))  # as Python itself sets it
    patch_sklearn()
    runpy.run_path(script, run_name="__main__")


if __name__ == "__main__":
    main()
