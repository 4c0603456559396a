"""Reading, time points, gene identity, matrix state, data sets and simulation."""
