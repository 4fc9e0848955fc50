"""Time and peak memory, for asv: asv run --python=same --quick

The first run builds the cached inputs, which adds to its peak memory.
"""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2]))  # asv runs elsewhere, and `bench` is not installed.
