import numpy as np
import pytest

import cellstory as cs


@pytest.fixture(scope="module")
def embryos(real):
    return real("time/petropoulos2016")


@pytest.mark.parametrize("time", ["time", "day"])
def test_the_papers_cells_are_recognised_however_their_days_are_spelt(embryos, time):
    found = cs.discover(embryos, time, k=[2, 3], recipe="paper")
    paper = cs.datasets.beside_paper(found, "table5")
    assert len(paper.table) == 10
    row = paper.table.filter(reference=found.times[2], k=3)
    assert row.select("paper", "ours").row(0) == (0.4674, found.story(5, 3).ars)
    assert paper.correlation == pytest.approx(np.corrcoef(*paper.table["paper", "ours"])[0, 1])


@pytest.mark.parametrize("name", ["table1", "table2", "table4", "table5", "table6"])
def test_other_cells_are_not_compared(embryos, name):
    found = cs.discover(embryos[::8], "day", k=3, recipe="paper")
    paper = cs.datasets.beside_paper(found, name)
    assert not paper.applies
    assert paper.largest_difference is None
    assert "not compared" in paper.narrative


def test_mouse_lineages_are_matched_by_size():
    sizes = [331, 269, 321, 803]
    cells = cs.datasets.simulate(leaves=3, roots=3, times=4, cells=sizes, genes=100)
    found = cs.discover(cells, "time", k=3, resamples=0)
    table = cs.datasets.beside_paper(found, "table6").table
    assert table["known"].to_list() == ["EPI", "VE", "ExE"]
    assert table["ours"].to_list() == found.best.labels.value_counts(sort=True)["count"].to_list()
