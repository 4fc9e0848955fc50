"""The tables of docs/performance.md. Targets are for developers, so they are printed and stay out of the manual."""

from importlib.metadata import version

from bench.comparisons.measuring import Row
from bench.pages import table

_LIBRARIES = (
    *("numpy", "scikit-learn", "scikit-image", "opencv-python-headless", "faiss-cpu"),
    *("gensim", "tomotopy", "topica", "superkmeans"),
)


def libraries() -> str:
    return ", ".join(f"{name} {version(name)}" for name in _LIBRARIES)


def times(ratio: float) -> str:
    return f"{ratio:.2f}" if ratio < 2 else f"{ratio:.1f}" if ratio < 10 else f"{ratio:.0f}"


def _seconds(seconds: float) -> str:
    return f"{seconds:,.0f}" if seconds >= 100 else f"{seconds:.3g}" if seconds >= 1e-4 else f"{seconds:.6f}"


def _cells(row: Row) -> list[str]:
    return [row.work, _seconds(row.seconds), row.peer, _seconds(row.peer_seconds)]


def line(row: Row) -> str:
    target = f"target {row.target:.3g}, {row.verdict}" if row.target else row.verdict
    return " | ".join([*_cells(row), times(row.ratio), row.quality, target])


def against_peers(rows: list[Row]) -> str:
    header = ["Work", "Seconds", "Compared with", "Its seconds", "Times as fast", "Quality, ours first"]
    return table(header, ([*_cells(row), times(row.ratio), row.quality] for row in rows))


def of_growth(rows: list[Row]) -> str:
    header = ["Work", "Seconds", "Compared with", "Its seconds", "Times as long"]
    return table(header, ([*_cells(row), times(1 / row.ratio)] for row in rows))
