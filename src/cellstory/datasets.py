"""Data sets: embedded, simulated, and public ones that are downloaded once and cached."""

from cellstory.data.sets.embedded import mouse_embryo_qpcr, pbmc

__all__ = ["mouse_embryo_qpcr", "pbmc"]
