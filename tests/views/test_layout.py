from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cellstory as cs
from cellstory.views.layout import sankey_layout, tree_layout

CELLS = st.lists(st.tuples(*[st.sampled_from("abcdef")] * 3), min_size=1, max_size=40)


@given(CELLS, st.booleans())
def test_sankey_ribbons_fill_their_nodes_without_overlap(cells, unchanged):
    nodes, links = sankey_layout(cs.compare(*zip(*cells, strict=True)), unchanged)
    moves = sum(unchanged or a != b for row in cells for a, b in (row[:2], row[1:]))
    assert links["cells"].sum() == moves
    assert np.allclose(
        links["width"] / links["cells"], (links["width"] / links["cells"]).mean() or 0
    )
    for (stage,), column in nodes.group_by("stage"):
        edges = column["top", "bottom"].to_numpy().ravel()
        assert (np.diff([-1e-9, *edges, 1 + 1e-9]) > 0).all()
        for label, top, bottom in column["label", "top", "bottom"].iter_rows():
            leaving = links.filter(step=stage, before=label)["start", "width"]
            arriving = links.filter(step=stage - 1, after=label)["end", "width"]
            for ribbons in (leaving, arriving):
                starts, widths = np.array(sorted(ribbons.rows())).reshape(-1, 2).T
                assert np.allclose(starts, top + np.cumsum(widths) - widths)
            widest = max(leaving["width"].sum(), arriving["width"].sum())
            assert bottom - top == pytest.approx(widest)


@given(st.lists(st.lists(st.integers(-1, 3), min_size=1, max_size=4), min_size=2, max_size=5))
def test_tree_edges_never_cross_and_states_never_meet(parents):
    states = [(f"{t}.{i}", t, 1) for t, row in enumerate(parents) for i in range(len(row))]
    edges = [
        (f"{t - 1}.{parent}", f"{t}.{i}", 1.0)
        for t, row in enumerate(parents)
        for i, parent in enumerate(row)
        if t and 0 <= parent < len(parents[t - 1])
    ]
    tree = SimpleNamespace(
        states=pl.DataFrame(states, schema=["state", "time", "cells"], orient="row"),
        edges=pl.DataFrame(edges, {"parent": str, "child": str, "weight": float}, orient="row"),
        times=tuple(range(len(parents))),
    )
    layout = tree_layout(tree)
    assert layout["y"].is_between(0, 1, closed="none").all()
    assert not layout["column", "y"].is_duplicated().any()
    y = dict(layout["state", "y"].rows())
    for a, b, _ in edges:
        assert all((y[a] - y[c]) * (y[b] - y[d]) >= 0 for c, d, _ in edges if c[0] == a[0])
