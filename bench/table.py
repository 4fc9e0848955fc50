"""The table of results in docs/performance.md."""

from importlib.metadata import version

from bench.comparisons.measuring import Row
from bench.pages import processor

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
_LIBRARIES = (
    "numpy",
    "scikit-learn",
    "scikit-image",
    "opencv-python-headless",
    "faiss-cpu",
    "gensim",
    "tomotopy",
    "topica",
    "superkmeans",
)


def machine() -> str:
    libraries = ", ".join(f"{name} {version(name)}" for name in _LIBRARIES)
    return f"{processor()}; {libraries}"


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
