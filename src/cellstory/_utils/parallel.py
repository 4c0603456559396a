"""Independent pieces of work, on this machine's threads or on a Dask cluster."""

import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any, TypeVar

from cellstory._utils.progress import progress

Result = TypeVar("Result")

MOST_THREADS = 16  # each holds a block of cells, so memory grows with their number

_state = threading.local()
_blas_lock = threading.Lock()
_blas_limits: list[Any] = []  # one for each call in progress


def threads() -> int:
    """How many threads to work on."""
    from joblib import cpu_count  # knows a container's share of the machine

    return min(cpu_count(), MOST_THREADS)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep BLAS to one thread, and give the user's setting back when the last such call ends.

    The setting is the process's. Calls on two threads that each restored what they had found
    would leave it at one.
    """
    with _blas_lock:
        first = (
            None if _blas_limits else _libraries(len(sys.modules)).limit(limits=1, user_api="blas")
        )
        _blas_limits.append(first)
    try:
        yield
    finally:
        with _blas_lock:
            if (first := _blas_limits.pop()) is not None:
                first.restore_original_limits()


@lru_cache(maxsize=1)
def _libraries(modules: int) -> Any:
    """Finding them takes milliseconds, and there is no new one until there are more modules."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def active_client() -> Any:
    """The `distributed` client that the user started, or None."""
    # Whoever has a client has imported the package; nobody else should pay for that import.
    distributed = sys.modules.get("distributed")
    if distributed is not None and not getattr(_state, "busy", False):
        with suppress(ValueError):
            return distributed.default_client()
    return None


def run(
    function: Callable[..., Result],
    items: Iterable[Any],
    *,
    shared: Sequence[Any] = (),
    what: str = "Working",
    brief: bool = False,
) -> list[Result]:
    """`function(item, *shared)` for every item, in order, on the active client if there is one.

    Work that consists of `brief` numpy calls stays on one thread: several would spend longer
    handing the interpreter's lock to each other than they save.
    """
    if active_client() is None:
        return on_threads(function, items, shared=shared, what=what, brief=brief)
    return on_cluster(function, [_node(item) for item in items], shared=shared, what=what)


def on_threads(
    function: Callable[..., Result],
    items: Iterable[Any],
    *,
    shared: Sequence[Any],
    what: str,
    brief: bool = False,
) -> list[Result]:
    """As `run`, in this process."""
    listed = list(items)
    if len(listed) < 2 or getattr(_state, "busy", False):
        return [function(item, *shared) for item in listed]

    with one_blas_thread():
        if brief:
            return [_call(function, item, shared) for item in progress(listed, what=what)]
        pool = ThreadPoolExecutor(threads())
        try:
            results = pool.map(lambda item: _call(function, item, shared), listed)
            return list(progress(results, total=len(listed), what=what))
        finally:
            pool.shutdown(cancel_futures=True)


def on_cluster(
    function: Callable[..., Result], nodes: Sequence[Any], *, shared: Sequence[Any], what: str
) -> list[Result]:
    """As `run`, for items that are nodes of a Dask graph."""
    from dask import delayed

    client = active_client()
    # Part of the graph and not scattered, so that it survives the loss of a worker.
    common = _node(shared)
    futures = client.compute([delayed(_call)(function, node, common) for node in nodes])
    try:
        return [future.result() for future in progress(futures, what=what)]
    finally:
        client.cancel(futures)


def _node(value: Any) -> Any:
    from dask import delayed

    return delayed(value, traverse=False)


def _call(function: Callable[..., Result], item: Any, shared: Sequence[Any]) -> Result:
    _state.busy = True  # work that this item starts stays on its thread
    try:
        return function(item, *shared)
    finally:
        _state.busy = False
