"""How the accuracy benchmarks print their tables."""

import polars as pl


def print_as_markdown() -> None:
    """From now on, a printed frame is a whole Markdown table."""
    pl.Config(tbl_rows=-1, tbl_cols=-1, float_precision=3, tbl_formatting="MARKDOWN")
    pl.Config(tbl_hide_dataframe_shape=True, tbl_hide_column_data_types=True, tbl_width_chars=200)
