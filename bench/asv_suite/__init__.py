"""Time and peak memory, for asv. docs/performance.md has the commands."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2]))  # asv runs elsewhere, and `bench` is not installed.
