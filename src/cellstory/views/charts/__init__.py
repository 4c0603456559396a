"""Altair charts of results."""

import cellstory.views.grammar  # noqa: F401 (before Altair)
