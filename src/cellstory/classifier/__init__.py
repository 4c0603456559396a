"""A cell-type classifier that keeps learning."""
