"""Holding an imported file's other columns against the way that it is read."""

from collections.abc import Mapping

import polars as pl
from scipy.special import bdtr

from faceprobe.analysis.answers.codes import as_a_code, codes_of
from faceprobe.analysis.answers.headers import unsettled
from faceprobe.config.imported import Answered
from faceprobe.core.errors import UserError
from faceprobe.core.locations import MANUAL
from faceprobe.datasets.pair_lists import IMAGES, ids_of
from faceprobe.tables.columns import FLAG, FLAGS, TEXT, image
from faceprobe.tables.delimited import ROW
from faceprobe.tables.reader import Source

TRUTH_HEADERS = [
    *("truth", "ground_truth", "gt", "y_true", "label", "target", "answer", "correct_answer"),
    *("corrans", "correct_response", "same_identity", "is_same", "issame", "same"),
]
MEANS_SAME = FLAGS | {"same": True, "different": False, "match": True, "mismatch": False}
AN_OPTION = r"\b(?:same|different|yes|no)\b"
IN_WORDS = "Write each response as same or different."
ALPHA = 0.05  # For an observer to be taken as below chance, or above it.


class Trials:
    """A file's answers to "same person?", each beside the truth of its pair."""

    def __init__(
        self, table: pl.DataFrame, others: pl.DataFrame, pairs: pl.DataFrame, source: Source
    ) -> None:
        """`table` is as it was read, and `others` has the unread columns, by the file's `ROW`."""
        truths = pairs.select(item="pair_id", is_same="same_identity")
        about_identity = pl.col("probe").cast(TEXT).str.to_lowercase() == "identity"
        self.rows = table.filter(about_identity).join(truths, on="item", maintain_order="left")
        others = self.rows.select(ROW).join(others, on=ROW, maintain_order="left").drop(ROW)
        self.others = {each.name: _codes_in(each) for each in others if not each.dtype.is_nested()}
        self.pairs, self.source = pairs, source

    def require_the_same_pairs(self) -> None:
        """A file may name a pair by an id and by its images too."""
        sides = self.rows.select(image.clean(pl.col(IMAGES).cast(TEXT)).fill_null(""))
        given = sides.select(ids_of(sides)).to_series()
        listed = dict(self.pairs.select("pair_id", images=ids_of(self.pairs)).rows())
        expected = self.rows["item"].replace(listed)
        is_another = given.is_in(list(listed.values())) & (given != expected)
        if is_another.any():
            row, item = self.rows.filter(is_another)[ROW, "item"].row(0)
            problem = f"has in row {row} the images of another pair than this study's {item!r}"
            raise unsettled(self.source, problem, {"columns": {"item": None}})

    def require_the_same_truth(self, entry: Answered) -> None:
        """The truth may be in words, or in the responses' code. A number may be in either."""
        codes = {} if entry.scale else codes_of(entry)
        headers = TRUTH_HEADERS
        if "truth" in entry.columns:
            headers = ["truth"] if entry.columns["truth"] else []
        for header in (each for each in headers if each in self.others):
            cells = self.others[header]
            readings = (_verdicts(cells, each) for each in (codes, {}))
            whole = (each for each in readings if each.count() == cells.count())
            errors = [each != self.rows["is_same"] for each in whole]
            if not errors and "truth" in entry.columns:
                raise UserError(
                    f"{self.source}: its column of truth must say same or different, match or "
                    "mismatch, true or false, or 1 or 0."
                )
            if errors and (wrong := min(errors, key=pl.Series.sum)).any():
                raise self._contradicted(header, wrong, bool(codes))

    def _contradicted(self, header: str, wrong: pl.Series, has_codes: bool) -> UserError:
        row = self.rows.filter(wrong)[ROW][0]
        causes = "Its pairs may be numbered otherwise. Name each by its images or its pair_id."
        if has_codes:
            causes += f" Or else its options change, which one `codes` cannot read. {IN_WORDS}"
        return UserError(
            f"{self.source}: the truth in its column {header!r} contradicts the pairs in "
            f"{wrong.sum():,} of {len(wrong):,} rows, first in row {row}. {causes} "
            f"{MANUAL / 'sharing.md'} says what to do if that column is not the truth."
        )

    def require_responses_in_answer(self) -> None:
        """Many files call the truth `answer`, and have the responses in another column."""
        is_right = _verdicts(_codes_in(self.rows["text"]), {}).eq_missing(self.rows["is_same"])
        rivals = [name for name, cells in self.others.items() if name not in TRUTH_HEADERS]
        if not (self.rows.height and is_right.all()):
            rivals = [name for name in rivals if _may_be_responses(self.others[name])]
        if self.rows.height and rivals:
            problem = (
                "has a column 'answer', which may hold the truth, so the responses may be in "
                f"another: {', '.join(rivals)}"
            )
            raise unsettled(self.source, problem, {"columns": {"text": "HEADER"}})

    def require_fixed_options(self, entry: Answered) -> None:
        """One `codes` cannot read keys or options that change by row or by observer."""
        codes = codes_of(entry)
        changing = (f"Its column {n!r}" for n in self.others if self._shows_options(n, codes))
        if sign := next(changing, None) or self._opposite_observers():
            raise UserError(
                f"{self.source}: one `codes` cannot read it. {sign} shows that its options change "
                f"by row or by observer. {IN_WORDS}"
            )

    def _shows_options(self, header: str, codes: Mapping[str, str]) -> bool:
        cells = self.others[header]
        if cells.drop_nulls().n_unique() < 2:
            return False
        if header.removeprefix("option_").removeprefix("choice_") in codes:
            return True  # As in a column A, which says what option A was.
        named = cells.str.extract_all(AN_OPTION)
        if (named.list.n_unique() > 1).all() and named.list.first().drop_nulls().n_unique() > 1:
            return True  # Both options, in changing order.
        keys = [code for code in codes if not code.lstrip("-").isdigit()]  # 0 and 1 are anywhere.
        is_the_truth = (_verdicts(cells, codes) == self.rows["is_same"]).all()
        is_a_copy = (_verdicts(cells, codes) == _verdicts(self.rows["text"], {})).all()
        return bool(cells.is_in(keys).all()) and not (is_the_truth or is_a_copy)

    def _opposite_observers(self) -> str | None:
        who = "observer" if "observer" in self.rows else "model"
        is_right = _verdicts(self.rows["text"], {}) == self.rows["is_same"]
        right = self.rows.select(who, right=is_right)
        counts = right.drop_nulls().group_by(who).agg(pl.sum("right"), n=pl.len()).sort(who).rows()
        below = [name for name, k, n in counts if bdtr(k, n, 0.5) * len(counts) < ALPHA]
        above = [name for name, k, n in counts if bdtr(n - k, n, 0.5) * len(counts) < ALPHA]
        if below and above:
            return f"That {below[0]} would be far below chance, and {above[0]} far above it,"
        return None


def _codes_in(column: pl.Series) -> pl.Series:
    return pl.select(as_a_code(pl.lit(column.cast(TEXT))).replace("", None)).to_series()


def _verdicts(cells: pl.Series, codes: Mapping[str, str]) -> pl.Series:
    """Returns whether each cell says "same", or null where it says neither."""
    words = cells.replace(codes) if codes else cells
    return words.replace_strict(MEANS_SAME, default=None, return_dtype=FLAG)


def _may_be_responses(cells: pl.Series) -> bool:
    """Tells whether most cells have a verdict's word, or are a single letter."""
    return bool(cells.str.contains(f"{AN_OPTION}|^[a-z]$").sum() > len(cells) / 2)
