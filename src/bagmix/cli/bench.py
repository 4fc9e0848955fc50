"""bagmix bench"""

import json
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING

from bagmix.cli import options as shared
from bagmix.cli.console import say, write

if TYPE_CHECKING:
    from bagmix.benchmark.rounds import Result


def bench(
    as_json: shared.Json = False,
    threads: shared.Threads = None,
) -> None:
    """Time bagmix beside scikit-learn on generated data, in about a minute."""
    import sklearn

    from bagmix.benchmark.cases import CASES
    from bagmix.benchmark.rounds import largest_round
    from bagmix.benchmark.wording import processor_name
    from bagmix.runtime import machine
    from bagmix.runtime.config import config_context

    results = []
    with config_context(threads=threads):
        facts = machine.info()
        for number, case in enumerate(CASES, 1):
            results.append(largest_round(case, partial(_say_progress, number, len(CASES))))
    setting = {
        "version": facts["version"],
        "scikit_learn_version": sklearn.__version__,
        "processor": processor_name(),
        "simd": facts["simd"],
        "threads": facts["threads"],
    }
    if as_json:
        write(json.dumps({**setting, "results": [asdict(result) for result in results]}) + "\n")
        return
    write(f"bagmix {setting['version']} and scikit-learn {setting['scikit_learn_version']}\n")
    write(f"Processor: {setting['processor']} ({setting['simd']})\n")
    write(f"Threads: {setting['threads']}\n")
    for result in results:
        _write_result(result)


def _say_progress(number: int, total: int, work: str) -> None:
    """A line between rounds, since drawing a bar would take time from the fits."""
    say(f"[{number}/{total}] {work}")


def _write_result(result: "Result") -> None:
    from bagmix.benchmark.wording import format_ratio, format_seconds

    better = "higher" if result.higher_is_better else "lower"
    write(f"\n{result.name}: {result.work}\n")
    write(f"  {'':<14}{'seconds':>8}  {result.measure} ({better} is better)\n")
    for library, side in ("bagmix", result.bagmix), ("scikit-learn", result.scikit_learn):
        if side:
            write(f"  {library:<14}{format_seconds(side.seconds):>8}  {side.quality:.4f}\n")
    if result.times_as_fast is None:
        write("  scikit-learn has no such method\n")
    else:
        write(f"  bagmix is {format_ratio(result.times_as_fast)} times as fast\n")
