"""Lineages in a time course: stories from one reference, and trees across time points."""
