"""Reasoning that comes before an answer, between <think> and </think>."""

import polars as pl

OPEN, CLOSE = "<think>", "</think>"


def with_reasoning_opened(answers: pl.DataFrame, thinks: bool) -> pl.DataFrame:
    """Many templates open the reasoning themselves, so the text alone does not show that it is one.

    Cut off, "Is it the same? Yes, at first sight" would then be read as a verdict. A server's
    template cannot be seen, so there a thinking model's unfinished text is taken for reasoning.
    """
    text = pl.col("text")
    unfinished = thinks & pl.col("finish_reason").eq("length")
    opened = pl.col("prompt").str.strip_chars_end().str.ends_with(OPEN) | unfinished
    needs = opened & ~text.str.contains(OPEN, literal=True)

    def after(first: pl.Expr, column: str) -> pl.Expr:
        return pl.when(needs).then(pl.concat_list(first, column)).otherwise(column).alias(column)

    nothing = pl.lit(None, pl.Float64)
    return answers.with_columns(
        pl.when(needs).then(OPEN + text).otherwise(text).alias("text"),
        after(pl.lit(OPEN), "tokens"),
        after(nothing, "log_yes"),
        after(nothing, "log_no"),
        after(pl.lit(False), "tied"),
    )
