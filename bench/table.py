"""The tables of docs/performance.md. Targets are for developers, so they are printed and stay out of the manual."""

from importlib.metadata import version

from bagmix.benchmark.wording import format_ratio, format_seconds
from bench.comparisons.measuring import Row
from bench.pages import table

_LIBRARIES = (
    *("numpy", "scikit-learn", "scikit-image", "opencv-python-headless", "faiss-cpu"),
    *("tomotopy", "topica", "superkmeans"),
)


def libraries() -> str:
    return ", ".join(f"{name} {version(name)}" for name in _LIBRARIES)


def _cells(row: Row) -> list[str]:
    return [row.work, format_seconds(row.seconds), row.peer, format_seconds(row.peer_seconds)]


def line(row: Row) -> str:
    target = f"target {row.target:.3g}, {row.verdict}" if row.target else row.verdict
    return " | ".join([*_cells(row), format_ratio(row.ratio), row.quality, target])


def against_peers(rows: list[Row]) -> str:
    header = ["Work", "Seconds", "Compared with", "Its seconds", "Times as fast", "Quality, ours first"]
    return table(header, ([*_cells(row), format_ratio(row.ratio), row.quality] for row in rows))


def of_growth(rows: list[Row]) -> str:
    """Without the seconds, since other tables time some of these jobs."""
    header = ["Work", "Compared with", "Times as long"]
    return table(header, ([row.work, row.peer, format_ratio(1 / row.ratio)] for row in rows))


def of_serial_shares(rows: list[Row]) -> str:
    return table(["Default fit", "Serial share"], ([row.work, row.quality] for row in rows))
