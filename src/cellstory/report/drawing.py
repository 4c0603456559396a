"""Drawing a report's charts in this process, while the kernel works on later cells."""

import asyncio
from collections import deque
from contextlib import suppress
from typing import Any

from nbformat import NotebookNode

from cellstory._utils.errors import InputError
from cellstory.views import pictures
from cellstory.views.marks import CHART, DARK

_QUICK = 0.08  # seconds, within which a cell that only shows a result has finished


class Painter:
    """Hooks for nbclient that turn the charts which cells sent into pictures.

    The renderer holds the interpreter, so no cell can be sent while it draws. It therefore draws
    only during cells that are not quick.
    """

    def __init__(self) -> None:
        self._outputs: deque[NotebookNode] = deque()
        self._timer: asyncio.TimerHandle | None = None

    def cell_sent(self, **_: Any) -> None:
        """Draw the charts of earlier cells if this one takes a while."""
        self._timer = asyncio.get_running_loop().call_later(_QUICK, self._draw_next)

    def cell_finished(self, cell: NotebookNode, **_: Any) -> None:
        """Keep the cell's charts for later."""
        if self._timer:
            self._timer.cancel()
        self._outputs.extend(output for output in cell.outputs if CHART in output.get("data", ()))

    def _draw_next(self) -> None:
        if self._outputs:
            with suppress(InputError):  # it is tried again at the end, where it can be raised
                draw(self._outputs.popleft())
            self._timer = asyncio.get_running_loop().call_later(_QUICK / 8, self._draw_next)


def warm_up() -> None:
    """Start the renderer, which takes half a second."""
    pictures.png(pictures.svg('{"mark": "point"}'))


def draw(output: NotebookNode) -> None:
    """Replace the chart in an output, if it has one, by its pictures."""
    if not (chart := output.get("data", {}).get(CHART)):
        return
    try:
        light = pictures.svg(chart["spec"])
    except ValueError as error:
        raise InputError(f"A chart cannot be drawn: {error}") from error
    data, metadata = pictures.output(light, chart["html"])
    if not chart["html"]:
        data[DARK] = pictures.encoded(
            pictures.svg(pictures.recoloured(chart["spec"], chart["dark"]))
        )
    del output.data[CHART]
    output.data.update(data)
    output.metadata.update(metadata)
