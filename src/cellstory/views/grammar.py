"""Importing this module imports jsonschema, as Altair and nbformat do, but seconds sooner.

Wherever JupyterLab is installed, jsonschema finds `rfc3987_syntax`, which compiles grammars as it
is imported. They check a format that neither library uses, so here they wait for their first use.
"""

import sys
from importlib import import_module
from importlib.util import find_spec
from types import SimpleNamespace

_SLOW = "rfc3987_syntax"


def _is_valid_syntax(term: str, value: str) -> bool:
    return import_module(_SLOW).is_valid_syntax(term, value)


if _SLOW not in sys.modules and find_spec(_SLOW):
    sys.modules[_SLOW] = SimpleNamespace(is_valid_syntax=_is_valid_syntax)  # type: ignore[assignment]
    try:
        import_module("jsonschema")
    finally:
        del sys.modules[_SLOW]
