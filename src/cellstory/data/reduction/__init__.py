"""Cells in fewer dimensions: principal axes, neighbours and pictures."""
