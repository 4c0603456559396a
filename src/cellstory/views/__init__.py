"""Charts and widgets. They draw results and compute none."""
