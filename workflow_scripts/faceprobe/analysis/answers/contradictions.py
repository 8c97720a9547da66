"""Checks that an imported file's other columns do not contradict the way that it is read."""

from collections.abc import Mapping

import polars as pl

from faceprobe.analysis.answers.cells import as_a_code, codes_of
from faceprobe.analysis.answers.headers import ambiguity_error
from faceprobe.config.imported import Answered
from faceprobe.core.errors import UserError
from faceprobe.core.locations import MANUAL
from faceprobe.datasets.pair_lists import IMAGES, ids_of
from faceprobe.tables.columns import FLAG, FLAGS, TEXT, image
from faceprobe.tables.reader import Source
from faceprobe.tables.text_formats import ROW

TRUTH_HEADERS = [
    *("truth", "ground_truth", "gt", "y_true", "label", "target", "answer", "correct_answer"),
    *("corrans", "correct_response", "same_identity", "is_same", "issame", "same"),
]
MEANS_SAME = FLAGS | {"same": True, "different": False, "match": True, "mismatch": False}
AN_OPTION = r"\b(?:same|different|yes|no)\b"
IN_WORDS = "Write each response as same or different."
ALPHA = 0.05  # The level at which an observer is taken to be below chance, or above it.


class Trials:
    """A file's answers to "same person?", each beside the truth of its pair."""

    def __init__(
        self, table: pl.DataFrame, others: pl.DataFrame, pairs: pl.DataFrame, source: Source
    ) -> None:
        """Takes the `table` as it was read, and its unread columns as `others`. Both have `ROW`."""
        truths = pairs.select(item="pair_id", is_same="same_identity")
        about_identity = pl.col("probe").cast(TEXT).str.to_lowercase() == "identity"
        self.rows = table.filter(about_identity).join(truths, on="item", maintain_order="left")
        others = self.rows.select(ROW).join(others, on=ROW, maintain_order="left").drop(ROW)
        self.others = {
            column.name: _codes_in(column) for column in others if not column.dtype.is_nested()
        }
        self.pairs = pairs
        self.source = source

    def require_the_same_pairs(self) -> None:
        """Refuses a row whose id names one of the study's pairs, and whose images name another."""
        sides = self.rows.select(image.clean(pl.col(IMAGES).cast(TEXT)).fill_null(""))
        in_file = sides.select(ids_of(sides)).to_series()
        images_by_id = dict(self.pairs.select("pair_id", images=ids_of(self.pairs)).rows())
        expected = self.rows["item"].replace(images_by_id)
        is_another = in_file.is_in(list(images_by_id.values())) & (in_file != expected)
        if is_another.any():
            row, item = self.rows.filter(is_another)[ROW, "item"].row(0)
            problem = f"has in row {row} the images of another pair than this study's {item!r}"
            raise ambiguity_error(self.source, problem, {"columns": {"item": None}})

    def require_the_same_truth(self, entry: Answered) -> None:
        """Refuses a file that has a column of truth which contradicts the study's pairs.

        The truth may be in words, or in the responses' code. A number may be either, so the column
        is read both ways, and the way with fewer contradictions counts.
        """
        codes = {} if entry.scale else codes_of(entry)
        is_stated = "truth" in entry.columns
        headers = TRUTH_HEADERS
        if is_stated:
            headers = ["truth"] if entry.columns["truth"] else []
        for header in headers:
            if header not in self.others:
                continue
            cells = self.others[header]
            contradictions = []
            for truths in _verdicts(cells, codes), _verdicts(cells, {}):
                if truths.count() == cells.count():  # This way reads every cell.
                    contradictions.append(truths != self.rows["is_same"])
            if contradictions:
                wrong = min(contradictions, key=pl.Series.sum)
                if wrong.any():
                    raise self._contradicted(header, wrong, bool(codes))
            elif is_stated:
                raise UserError(
                    f"{self.source}: its column of truth must say same or different, match or "
                    "mismatch, true or false, or 1 or 0."
                )

    def _contradicted(self, header: str, wrong: pl.Series, has_codes: bool) -> UserError:
        """Returns the error for a column of truth that contradicts the pairs where `wrong`."""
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
        """Refuses to read the column `answer` as the responses if another column may hold them.

        Many files call the truth `answer`. If it is right in every row, any other column is a
        rival. Otherwise only a column that looks like responses is.
        """
        is_right = _verdicts(_codes_in(self.rows["text"]), {}).eq_missing(self.rows["is_same"])
        rivals = [name for name in self.others if name not in TRUTH_HEADERS]
        if not (self.rows.height and is_right.all()):
            rivals = [name for name in rivals if _may_be_responses(self.others[name])]
        if self.rows.height and rivals:
            problem = (
                "has a column 'answer', which may hold the truth, so the responses may be in "
                f"another: {', '.join(rivals)}"
            )
            raise ambiguity_error(self.source, problem, {"columns": {"text": "HEADER"}})

    def require_fixed_options(self, entry: Answered) -> None:
        """Refuses keys or options that change by row or by observer, which `codes` cannot read."""
        codes = codes_of(entry)
        sign: str | None
        for header in self.others:
            if self._shows_options(header, codes):
                sign = f"Its column {header!r}"
                break
        else:
            sign = self._opposite_observers()
        if sign:
            raise UserError(
                f"{self.source}: one `codes` cannot read it. {sign} shows that its options change "
                f"by row or by observer. {IN_WORDS}"
            )

    def _shows_options(self, header: str, codes: Mapping[str, str]) -> bool:
        """Tells whether a column shows that the meaning of the codes changes between rows."""
        cells = self.others[header]
        if cells.drop_nulls().n_unique() < 2:
            return False
        if header.removeprefix("option_").removeprefix("choice_") in codes:
            return True  # As in a column A, which says what option A was.
        named = cells.str.extract_all(AN_OPTION)
        if (named.list.n_unique() > 1).all() and named.list.first().drop_nulls().n_unique() > 1:
            return True  # Each cell names both options, in changing order.
        # A column of keys that is neither the truth nor the responses may say which means "same".
        keys = [code for code in codes if not code.lstrip("-").isdigit()]  # 0 and 1 are anywhere.
        is_the_truth = (_verdicts(cells, codes) == self.rows["is_same"]).all()
        is_a_copy = (_verdicts(cells, codes) == _verdicts(self.rows["text"], {})).all()
        return bool(cells.is_in(keys).all()) and not (is_the_truth or is_a_copy)

    def _opposite_observers(self) -> str | None:
        """Returns a phrase that names one responder far below chance and one far above, or None.

        That suggests that the two had opposite keys. The binomial tests are Bonferroni-corrected.
        """
        from scipy.special import bdtr  # It is slow to import, and Snakemake loads this module.

        responder = "observer" if "observer" in self.rows else "model"
        is_right = _verdicts(self.rows["text"], {}) == self.rows["is_same"]
        trials = self.rows.select(responder, right=is_right).drop_nulls()
        counts = trials.group_by(responder).agg(pl.sum("right"), n=pl.len()).sort(responder)
        below, above = [], []
        for name, right_count, total in counts.rows():
            if bdtr(right_count, total, 0.5) * counts.height < ALPHA:
                below.append(name)
            if bdtr(total - right_count, total, 0.5) * counts.height < ALPHA:
                above.append(name)
        if below and above:
            return f"That {below[0]} would be far below chance, and {above[0]} far above it,"
        return None


def _codes_in(column: pl.Series) -> pl.Series:
    """Returns a column's cells normalised as codes, with null for an empty one."""
    return pl.select(as_a_code(pl.lit(column.cast(TEXT))).replace("", None)).to_series()


def _verdicts(cells: pl.Series, codes: Mapping[str, str]) -> pl.Series:
    """Returns whether each cell says "same", or null where it says neither."""
    words = cells.replace(codes) if codes else cells
    return words.replace_strict(MEANS_SAME, default=None, return_dtype=FLAG)


def _may_be_responses(cells: pl.Series) -> bool:
    """Tells whether most cells have a verdict's word, or are a single letter."""
    return bool(cells.str.contains(f"{AN_OPTION}|^[a-z]$").sum() > len(cells) / 2)
