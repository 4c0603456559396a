import pytest

import cellstory as cs
from tests.classifier.cells import simulated


@pytest.fixture(scope="session")
def model():
    return cs.train(simulated({"A": 150, "B": 150, "C": 60}), label="type")


@pytest.fixture
def query():
    return simulated({"A": 40, "B": 40, "C": 40}, seed=5)
