"""Notebooks run through papermill and exported as one HTML file."""
