"""The pairs, and what one model said about them, as arrays."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from faceprobe.analysis.people import Codes, Mask, People, Values
from faceprobe.base.schemas import ABOUT_AN_IMAGE, NUMBER, TEXT

SAID = (
    pl.col("reading")
    .cast(TEXT)
    .replace_strict({"yes": 1, "no": 0}, default=None, return_dtype=NUMBER)
)


class Pairs:
    """Some rows of the study's pairs. All models share it, and so are resampled alike."""

    def __init__(self, table: pl.DataFrame, rows: Codes | None = None) -> None:
        self.study = table
        self.rows = np.arange(table.height) if rows is None else rows
        self.table = table[self.rows]
        self.same: Mask = self.table["same_identity"].to_numpy()
        self.setup = self.table["setup"].to_numpy().astype(str)

    def where(self, mask: Mask) -> "Pairs":
        return Pairs(self.study, self.rows[mask])

    @cached_property
    def setups(self) -> dict[str, Mask]:
        return {
            name: self.setup == name for name in self.table["setup"].unique(maintain_order=True)
        }

    @cached_property
    def people(self) -> People:
        """Where an identity is unknown, its image stands for the person."""
        sides = [
            self.table.select(pl.coalesce(f"identity_{side}", "/" + pl.col(f"image_{side}")))
            for side in "ab"
        ]
        names = np.concatenate([side.to_series().to_numpy() for side in sides])
        return People(*np.unique(names, return_inverse=True)[1].reshape(2, -1))


@dataclass(frozen=True)
class Verdicts:
    """One question's answers, by pair."""

    asked: Mask
    yes: Values  # 1 or 0, and NaN for a refusal, an unclear answer or none.
    log_odds: Values

    def at(self, rows: Codes) -> "Verdicts":
        return Verdicts(self.asked[rows], self.yes[rows], self.log_odds[rows])

    @property
    def decided(self) -> Mask:
        return ~np.isnan(self.yes)


@dataclass(frozen=True)
class Responses:
    pairs: Pairs
    identity: Verdicts
    controls: dict[tuple[str, str], Verdicts]  # By probe and variant.
    questions: list[str]
    first: Values  # By pair and question, what was said of the first image: 1, 0 or NaN.
    second: Values
    blank: Values | None  # By question.

    @classmethod
    def of(cls, pairs: Pairs, readings: pl.DataFrame) -> "Responses":
        readings = readings.with_columns(pl.col(pl.Categorical).cast(TEXT), yes=SAID)
        plain = readings.filter(pl.col("variant").is_null())
        attributes = plain.filter(probe="attribute")
        questions = attributes["question"].unique(maintain_order=True).to_list()
        first, second = (
            _matrix(pairs.table[side], questions, attributes) for side in ("image_a", "image_b")
        )
        blank = plain.filter(probe="blank").with_columns(item=pl.lit(""))
        controls = readings.filter(~pl.col("probe").is_in(["identity", *ABOUT_AN_IMAGE]))
        return cls(
            pairs,
            _verdicts(pairs, plain.filter(probe="identity")),
            {
                (probe, variant or ""): _verdicts(pairs, part)
                for (probe, variant), part in controls.partition_by(
                    "probe", "variant", as_dict=True
                ).items()
            },
            questions,
            first,
            second,
            None if blank.is_empty() else _matrix(pl.Series([""]), questions, blank)[0],
        )

    def on(self, pairs: Pairs) -> "Responses":
        """For some of these pairs."""
        rows = np.searchsorted(self.pairs.rows, pairs.rows)
        controls = {name: verdicts.at(rows) for name, verdicts in self.controls.items()}
        return Responses(
            pairs,
            self.identity.at(rows),
            controls,
            self.questions,
            self.first[rows],
            self.second[rows],
            self.blank,
        )

    @cached_property
    def alike(self) -> Values:
        """By pair and question, 1 where both images got one answer, 0 where not, or NaN."""
        return 1 - np.abs(self.first - self.second)

    @cached_property
    def agreed(self) -> Codes:
        return np.asarray((self.alike == 1).sum(1))

    @cached_property
    def compared(self) -> Codes:
        return np.asarray((~np.isnan(self.alike)).sum(1))

    @cached_property
    def agreement(self) -> Values:
        return row_means(self.alike)


def row_means(values: Values) -> Values:
    """NaN for a row with no value."""
    counts = (~np.isnan(values)).sum(1)
    return np.asarray(np.nansum(values, 1) / np.where(counts, counts, np.nan))


def _verdicts(pairs: Pairs, answers: pl.DataFrame) -> Verdicts:
    found = pairs.table.select(item="pair_id").join(
        answers, on="item", how="left", maintain_order="left"
    )
    return Verdicts(
        found["reading"].is_not_null().to_numpy(),
        found["yes"].to_numpy(),
        found["log_odds"].to_numpy(),
    )


def _matrix(images: pl.Series, questions: list[str], answers: pl.DataFrame) -> Values:
    columns = pl.DataFrame({"question": questions}, {"question": TEXT}).with_row_index("column")
    cells = images.to_frame("item").with_row_index("row").join(answers, on="item")
    cells = cells.join(columns, on="question")
    matrix = np.full((len(images), len(questions)), np.nan)
    matrix[cells["row"].to_numpy(), cells["column"].to_numpy()] = cells["yes"].to_numpy()
    return matrix
