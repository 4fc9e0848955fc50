"""The parts of the docs that benchmarks write."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from bagmix.benchmark.wording import processor_name
from bagmix.runtime.machine import kernels, thread_count

DOCS = Path(__file__).resolve().parents[1] / "docs"


def processor() -> str:
    return f"{processor_name()}, {kernels.instruction_set()}, {thread_count()} threads"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    first, *rest = (f"| {' | '.join(cells)} |" for cells in (header, *rows))
    return "\n".join([first, "|---" * len(header) + "|", *rest])


def rewrite(page: Path, part: str, text: str) -> None:
    """Replaces what stands between the part's two markers, and leaves the prose around them."""
    start, end = f"<!-- {part} -->", f"<!-- /{part} -->"
    before, _, rest = (page.read_text("utf-8") if page.exists() else f"{start}\n{end}\n").partition(start)
    _, found, after = rest.partition(end)
    if not found:
        raise ValueError(f"{page}: has no {start} followed by {end}")
    page.write_text(f"{before}{start}\n\n{text}\n\n{end}{after}", "utf-8")
