"""The table of results in docs/performance.md."""

import platform
import re
from importlib.metadata import version
from pathlib import Path

from bagmix.runtime.machine import kernels, thread_count
from bench.comparisons.measuring import Row

START, END = "<!-- table -->", "<!-- /table -->"
_COLUMNS = (
    "Work",
    "Seconds",
    "Peer",
    "Peer's seconds",
    "Times as fast",
    "Target",
    "Quality",
    "Share of peak",
    "Result",
)
_LIBRARIES = ("numpy", "scikit-learn", "scikit-image", "opencv-python-headless", "faiss-cpu", "gensim", "tomotopy")


def machine() -> str:
    listing = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", listing.read_text()) if listing.exists() else None
    processor = named[1] if named else platform.machine()
    libraries = ", ".join(f"{name} {version(name)}" for name in _LIBRARIES)
    return f"{processor}, {kernels.instruction_set()}, {thread_count()} threads; {libraries}"


def line(row: Row, peak: float) -> str:
    cells = (
        row.work,
        f"{row.seconds:.3g}",
        row.peer,
        f"{row.peer_seconds:.3g}",
        f"{row.ratio:.2f}" if row.ratio < 10 else f"{row.ratio:.1f}",
        f"{row.target:.3g}" if row.target else "",
        row.quality,
        f"{row.operations / row.seconds / peak:.0%}" if row.operations else "",
        row.verdict,
    )
    return f"| {' | '.join(cells)} |"


def markdown(rows: list[Row], machine: str, peak: float) -> str:
    return "\n".join(
        [
            f"Measured on {machine}.",
            "",
            f"The peak is {peak / 1e9:.0f} GFLOP/s, the rate of a large float32 product in NumPy. A share of it counts",
            "the operations of the unscreened computation, so a kernel that skips work can pass 100%.",
            "",
            f"| {' | '.join(_COLUMNS)} |",
            "|---" * len(_COLUMNS) + "|",
            *(line(row, peak) for row in rows),
        ]
    )


def rewrite(page: Path, table: str) -> None:
    text = page.read_text("utf-8") if page.exists() else f"# Performance\n\n{START}\n{END}\n"
    before, _, rest = text.partition(START)
    _, end, after = rest.partition(END)
    if not end:
        raise ValueError(f"{page}: has no {START} followed by {END}")
    page.write_text(f"{before}{START}\n{table}\n{END}{after}", "utf-8")
