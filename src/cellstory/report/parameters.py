"""The parameters of several notebooks, from a YAML file and from `name=value` options."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from cellstory._utils.errors import InputError
from cellstory.report import library
from cellstory.report.yaml_files import mapping


def resolve(
    notebooks: Mapping[str, Path], file: Path | None, options: Sequence[str]
) -> dict[str, dict[str, Any]]:
    """Each notebook's parameters. An option beats its section of the file, which beats the rest.

    A name that none of the notebooks has is refused, since it is most likely mistyped.
    """
    known = {}
    for name, path in notebooks.items():
        with suppress(InputError, OSError):  # a damaged notebook fails alone, when it is run
            known[name] = library.defaults(library.read(path))
    names = dict.fromkeys(name for defaults in known.values() for name in defaults)
    written = (
        mapping(file.expanduser().read_bytes(), file, "name: value", typed=True) if file else {}
    )
    # A file may hold sections for shipped notebooks that are not being run.
    sections = {
        key: written.pop(key)
        for key, value in list(written.items())
        if isinstance(value, dict)
        and key not in names
        and any(library.answers_to(name, key) for name in [*notebooks, *library.shipped()])
    }
    typed = dict(_split(option) for option in options)
    if known and (unknown := [name for name in written | typed if name not in names]):
        raise InputError(
            f"No notebook here has the parameter {unknown[0]!r}. "
            f"They have: {', '.join(names) or 'none'}."
        )

    resolved: dict[str, dict[str, Any]] = {name: {} for name in notebooks}
    for notebook, defaults in known.items():
        values = dict(written)
        for key, section in sections.items():
            if notebook.startswith(f"{key}/"):
                values |= section
        values = {name: value for name, value in values.items() if name in defaults}
        for key, section in sections.items():
            if library.answers_to(notebook, key) and not notebook.startswith(f"{key}/"):
                values |= section
        values |= {name: _value(typed[name], defaults[name]) for name in typed if name in defaults}
        library.require_parameters(notebook, values, defaults)
        resolved[notebook] = values
    return resolved


def _split(option: str) -> tuple[str, str]:
    name, equals, value = option.partition("=")
    if not equals:
        raise InputError(f"A parameter is given as name=value, not as {option!r}.")
    return name, value


def _value(text: str, default: Any) -> Any:
    """Where the notebook expects text it stays text, even if it looks like a number."""
    value = library.literal(text)
    keep = isinstance(default, str) and not isinstance(value, list | dict | None)
    return text if keep else value
