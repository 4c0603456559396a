"""The YAML files that give a report its parameters and lists."""

from pathlib import Path
from typing import Any

import yaml

from cellstory._utils.errors import InputError


def mapping(content: str | bytes, path: Path, form: str, *, typed: bool) -> dict[str, Any]:
    """The names and values in the content of a file, whose lines must have this `form`."""
    try:
        written = yaml.load(content, yaml.SafeLoader if typed else yaml.BaseLoader) or {}
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(written, dict):
        raise InputError(f"{path} must hold lines of the form {form}.")
    return {str(name): value for name, value in written.items()}
