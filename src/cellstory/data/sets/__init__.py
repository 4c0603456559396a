"""Public data sets: those in the package, and those downloaded on first use."""
