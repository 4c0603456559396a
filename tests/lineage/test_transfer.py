import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.svm import SVC

from cellstory.lineage import transfer as module
from cellstory.lineage.transfer import Machine, transfer


def plain(reference, labels, cells, machine):
    svm = SVC(
        gamma=machine.gamma,
        C=machine.penalty,
        class_weight="balanced" if machine.balanced else None,
    )
    return svm.fit(reference, labels).predict(cells)


def problem(seed, ks, cells=400):
    generator = np.random.default_rng(seed)
    reference = generator.normal(5, 1, (120, 8)).astype(np.float32)
    clusterings = [
        (reference @ generator.normal(size=8)).argsort().argsort() * k // 120 for k in ks
    ]
    return reference, clusterings, generator.normal(5, 1.5, (cells, 8)).astype(np.float32)


@settings(max_examples=25)
@given(
    st.integers(0, 1000),
    st.lists(st.integers(2, 9), min_size=1, max_size=3),
    st.sampled_from([1e-3, 0.05, 1.0]),
    st.sampled_from([(1.0, False), (10.0, True)]),
)
def test_labels_are_those_of_scikit_learn(seed, ks, gamma, cost):
    reference, clusterings, cells = problem(seed, ks)
    machine = Machine(gamma, *cost)
    expected = [plain(reference, labels, cells, machine) for labels in clusterings]
    np.testing.assert_array_equal(transfer(reference, clusterings, cells, machine), expected)


def test_cells_on_a_boundary_are_decided_in_double_precision():
    reference, (labels,), cells = problem(0, [2])
    machine = Machine(0.05, 1.0)
    svm = SVC(gamma=0.05).fit(reference, labels)
    sides = svm.predict(cells)
    low, high = (cells[sides == side][:100].astype(np.float64) for side in (0, 1))
    for _ in range(22):
        middle = (low + high) / 2
        above = svm.predict(middle)[:, None] == 1
        low, high = np.where(above, low, middle), np.where(above, middle, high)
    found = transfer(reference, [labels], np.concatenate([low, high]), machine)
    np.testing.assert_array_equal(found[0], np.repeat([0, 1], 100))


@pytest.mark.parametrize("limit", ["_BLOCK", "_LARGEST_KERNEL"])
def test_small_blocks_and_large_references_give_the_same_labels(monkeypatch, limit):
    reference, clusterings, cells = problem(1, [2, 5], cells=900)
    machine = Machine(0.05, 1.0)
    expected = [plain(reference, labels, cells, machine) for labels in clusterings]
    monkeypatch.setattr(module, limit, 10)
    np.testing.assert_array_equal(transfer(reference, clusterings, cells, machine), expected)
