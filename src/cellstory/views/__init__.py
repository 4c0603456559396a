"""Charts and widgets. They draw results and compute none."""

from pathlib import Path

STATIC = Path(__file__).parent / "static"  # what `npm run build` makes of widgets/
