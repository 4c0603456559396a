"""Altair charts of results. `cellstory.plot` lists them."""
