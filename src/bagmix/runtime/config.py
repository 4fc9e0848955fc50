"""The settings that say how work runs, and never change its result."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from bagmix.utils.errors import import_extra, one_line
from bagmix.utils.validation import check_choice, check_count

if TYPE_CHECKING:
    from distributed import Client

_SECONDS_TO_CONNECT = 10


@dataclass(frozen=True)
class Config:
    progress: bool = False
    threads: int | None = None
    client: "Client | None" = None


_DEFAULT = Config()
_config = ContextVar("config", default=_DEFAULT)


def current_config() -> Config:
    return _config.get()


@contextmanager
def _changed(**changes: Any) -> Iterator[None]:
    token = _config.set(replace(_config.get(), **changes))
    try:
        yield
    finally:
        _config.reset(token)


def as_worker(threads: int) -> AbstractContextManager[None]:
    """For one of several jobs that run side by side. It shows no progress, and hands nothing on to a cluster."""
    return _changed(progress=False, threads=threads, client=None)


@contextmanager
def config_context(
    *, progress: bool | None = None, threads: int | None = None, client: "Client | str | None" = None
) -> Iterator[None]:
    """Set how the work inside a `with` block runs. It holds for the calling thread, and changes no result.

    Parameters
    ----------
    progress : bool, default=None
        Show a progress bar on standard error for each long loop. Here and below, None keeps the present setting.
    threads : int, default=None
        The threads to use. Outside any block, they follow OpenMP's limit and the container's quota.
    client : distributed.Client or str, default=None
        A Dask client, or the address of a scheduler. Its workers then describe, encode and classify bags, and
        compute Dask arrays. They must see any files at the same paths. It needs the extra `dask`.

    Examples
    --------
    >>> with bagmix.config_context(threads=1):
    ...     bagmix.info()["threads"]
    1
    """
    check_choice("progress", progress, (None, False, True))
    if threads is not None:
        check_count("threads", threads, highest=1024)
    with ExitStack() as stack:
        if isinstance(client, str):
            client = stack.enter_context(_connected(client))
        elif client is not None and not isinstance(client, import_extra("distributed", "dask").Client):
            raise ValueError(f"client must be a distributed.Client or a scheduler's address, not {client!r}")
        given = {"progress": progress, "threads": threads and int(threads), "client": client}
        with _changed(**{name: value for name, value in given.items() if value is not None}):
            yield


@contextmanager
def _connected(address: str) -> Iterator["Client"]:
    distributed = import_extra("distributed", "dask")
    try:
        client = distributed.Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as fault:
        raise OSError(f"cannot reach the Dask scheduler at {address}: {one_line(fault)}") from None
    try:
        yield client
    except distributed.KilledWorker as fault:
        raise OSError(f"a task kept killing its Dask workers, which may lack memory: {one_line(fault)}") from None
    finally:
        client.close()
