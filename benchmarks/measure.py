"""Time one piece of work in a process of its own, with that process's peak memory."""

import json
import os
import re
import resource
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

PATIENCE = 150  # seconds, after which work is stopped and its time is a lower bound
_THRICE_BELOW, _ONCE_BELOW = 15, 60  # seconds of a first call that is repeated so often


@dataclass(frozen=True)
class Measured:
    """The first call, with its imports and compilation; the median of later ones; gigabytes."""

    first: float
    again: float | None
    memory: float
    finished: bool = True


def measure(python: Path | str, function: str, *arguments: object) -> Measured:
    """Call `module.function(*arguments)` of this package, and time the work that it returns."""
    with TemporaryDirectory() as folder:
        result, log = Path(folder) / "result.json", Path(folder) / "log"
        line = [python, "-m", __name__, result, function, *map(str, arguments)]
        with log.open("w") as output:
            process = subprocess.Popen(line, stdout=output, stderr=output, start_new_session=True)
            status = process.wait()
        with suppress(ProcessLookupError):  # a peer's idle workers
            os.killpg(process.pid, signal.SIGKILL)
        if status:
            raise RuntimeError(f"{function} ended with {status}:\n{log.read_text()[-2000:]}")
        return Measured(**json.loads(result.read_text()))


def without_compiled_code(start: Callable[[], object]) -> Callable[[], object]:
    """Work whose processes find numba's cache empty each time, as they do after installing."""

    def work() -> object:
        with TemporaryDirectory() as folder:
            os.environ["NUMBA_CACHE_DIR"] = folder
            return start()

    return work


def _peak_memory() -> float:
    # The process's own ru_maxrss starts from its parent's; VmHWM does not.
    own = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
    return max(own, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss) / 1e6


def _run(result: str, function: str, *arguments: str) -> None:
    def finish(first: float, again: float | None, memory: float, finished: bool = True) -> None:
        Path(result).write_text(json.dumps(vars(Measured(first, again, memory, finished))))
        os._exit(0)

    module, _, name = function.partition(".")
    work = getattr(import_module(f"benchmarks.{module}"), name)(*arguments)
    stop = threading.Timer(PATIENCE, lambda: finish(PATIENCE, None, _peak_memory(), False))
    stop.daemon = True
    stop.start()

    def timed() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    first, memory = timed(), _peak_memory()
    stop.cancel()
    later = [timed() for _ in range(3 if first < _THRICE_BELOW else int(first < _ONCE_BELOW))]
    finish(first, median(later) if later else None, memory)


if __name__ == "__main__":
    _run(*sys.argv[1:])
