"""Run parameterised notebooks into self-contained HTML reports."""

import cellstory.views.grammar  # noqa: F401 (before nbformat)
from cellstory.report.export import to_html
from cellstory.report.outputs import results
from cellstory.report.publishing import Report, write
from cellstory.report.running import NotebookError, execute

__all__ = ["NotebookError", "Report", "execute", "results", "to_html", "write"]
