"""The transplant: what a donor's part does to a model's answers and odds, beyond a sham's."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy.special import stdtrit

from faceprobe.analysis.answers.pair_sets import PairSet, is_pooled
from faceprobe.analysis.answers.readings import LARGEST_LOG_ODDS
from faceprobe.analysis.answers.responses import BY_GRADE, SAID
from faceprobe.analysis.reasons import Reason
from faceprobe.analysis.statistics.intervals import Estimate, Method, mean, missing, spanning
from faceprobe.analysis.statistics.people import People, Values
from faceprobe.probes.catalogue import ATTRIBUTE, TRANSPLANT, TRANSPLANT_ATTRIBUTE
from faceprobe.stimuli.table import PARTS, VERSIONS, transplant_name
from faceprobe.tables.columns import NUMBER, TEXT

# The part that each `region` of the questions is about.
PART_OF = {"eyes": "eyes", "brows": "eyes", "eyebrows": "eyes", "nose": "nose"}
PART_OF |= {"lips": "mouth", "mouth": "mouth"}
ALL_PARTS = "all"
_PART = pl.col("condition").str.split(":").list.first()
KEY = ["pair_id", "condition"]
# The shares of answers that the edit changed: about that part, all else, and the other PARTS.
# Then the share of those about the part that disagree with the pair's first image.
CHANGES = ["own", "other", "rival", "disagreeing"]
# Of each version: its cosine to the pair's first image and to its own unedited self, and its seam.
SIZES = ["cosine", "likeness", "seam"]
POWERS = {"cosine": 3, "likeness": 2, "seam": 1}  # A verdict is no straight line in the cosine.
SPARE_ROWS = 10  # Beyond the terms of the fit.


@dataclass(frozen=True)
class Effects:
    """A row for each pair and part, with `odds`, CHANGES and SIZES for either version."""

    table: pl.DataFrame
    note: Reason | None
    described: bool = True  # Whether the edited faces got the attribute questions.

    def on(self, pairs: PairSet, part: str = ALL_PARTS) -> "Sample":
        rows = self.table if part == ALL_PARTS else self.table.filter(part=part)
        places = pairs.table.select("pair_id").with_row_index("place")
        rows = rows.join(places, on="pair_id", maintain_order="left")
        at = rows["place"].to_numpy()
        return Sample(rows, pairs.people.where(at), self.note)


@dataclass(frozen=True)
class Sample:
    rows: pl.DataFrame
    people: People
    note: Reason | None

    def of(self, name: str) -> Values:
        """The donor's and the sham's, as two rows."""
        return np.array([self.rows[f"{name}_{each}"].cast(NUMBER) for each in VERSIONS], float)

    def beyond_sham(self, name: str) -> Values:
        donor, sham = self.of(name)
        return np.asarray(donor - sham)


def effects(
    pairs: pl.DataFrame, readings: pl.DataFrame, questions: pl.DataFrame, sizes: pl.DataFrame | None
) -> Effects | None:
    """None if the model was not asked. Of several seeds or observers, it takes the mean answer."""
    readings = readings.with_columns(pl.col(pl.Categorical).cast(TEXT), yes=SAID)
    if is_pooled(readings):
        requests = readings.group_by("probe", "item", "question", "variant", maintain_order=True)
        readings = requests.agg(pl.col("yes", "evidence").mean(), pl.col("graded").first())
    verdicts = readings.filter(probe=TRANSPLANT.name)
    if verdicts.is_empty():
        return None
    odds, note = _odds(verdicts)
    table = verdicts.select(pair_id="item", condition="variant", odds=odds)
    table = table.join(_changes(pairs, readings, questions), on=KEY, how="left")
    return Effects(_by_version(table, sizes), note, TRANSPLANT_ATTRIBUTE.name in readings["probe"])


def embedder_effects(sizes: pl.DataFrame) -> Effects:
    table = sizes.select(*KEY, odds="cosine", **dict.fromkeys(CHANGES))
    return Effects(_by_version(table, sizes), Reason.IN_COSINES)


def _odds(verdicts: pl.DataFrame) -> tuple[pl.Expr, Reason | None]:
    known = pl.when(pl.col("evidence").abs() < LARGEST_LOG_ODDS).then("evidence")
    if verdicts.select(known.count()).item() <= verdicts["yes"].count() / 2:
        return pl.col("yes"), Reason.BY_VERDICTS
    if graded := verdicts["graded"].drop_nulls().first():
        return known, BY_GRADE[str(graded)]
    # A server leaves out the surest odds, so those stand at the extreme of the others.
    return pl.coalesce(known, (2 * pl.col("yes") - 1) * known.abs().max()), None


def _changes(pairs: pl.DataFrame, readings: pl.DataFrame, questions: pl.DataFrame) -> pl.DataFrame:
    """Over the questions that were answered for the unedited face and for both versions."""
    plain = readings.filter(probe=ATTRIBUTE.name).select("question", "item", "yes")
    about = pl.col("region").str.to_lowercase().replace_strict(PART_OF, default="")
    rows = (
        readings.filter(probe=TRANSPLANT_ATTRIBUTE.name)
        .select("question", "yes", pair_id="item", condition="variant")
        .join(pairs["pair_id", "image_a", "image_b"], on="pair_id")
        .join(plain.rename({"item": "image_b", "yes": "before"}), on=["image_b", "question"])
        .join(plain.rename({"item": "image_a", "yes": "first"}), ["image_a", "question"], "left")
        .join(questions.select(question="id", about=about), on="question")
        .with_columns(part=_PART, changed=(pl.col("yes") - pl.col("before")).abs())
        .filter(pl.col("changed").count().over("pair_id", "part", "question") == len(VERSIONS))
    )
    is_own, changed = pl.col("about") == pl.col("part"), pl.col("changed")
    rivals = (changed.filter(~is_own, pl.col("about") == part).mean() for part in PARTS)
    other = changed.filter(~is_own).mean()
    return rows.group_by(KEY).agg(
        own=changed.filter(is_own).mean(),
        other=other,
        rival=pl.mean_horizontal(rivals).fill_null(other),
        disagreeing=(pl.col("yes") - pl.col("first")).abs().filter(is_own).mean(),
    )


def _by_version(table: pl.DataFrame, sizes: pl.DataFrame | None) -> pl.DataFrame:
    if sizes is None:
        table = table.with_columns(pl.lit(None, NUMBER).alias(name) for name in SIZES)
    else:
        table = table.join(sizes.select(*KEY, *SIZES), on=KEY, how="left")
    donor, sham = (
        table.filter(
            pl.col("condition").is_in([transplant_name(p, version) for p in PARTS])
        ).select("pair_id", pl.exclude(KEY).name.suffix(f"_{version}"), part=_PART)
        for version in VERSIONS
    )
    return donor.join(sham, on=["pair_id", "part"]).sort("pair_id", "part")


def verdict_shift(sample: Sample) -> Estimate:
    shift = mean(sample.beyond_sham("odds"), sample.people, Reason.NO_TWO_VERDICTS)
    return shift.also(sample.note)


def answers_changed(sample: Sample, beyond: str = "other") -> Estimate:
    own = sample.beyond_sham("own")
    if_none = Reason.NO_QUESTION_ON_THE_PART if np.isnan(own).all() else Reason.NO_OTHER_QUESTIONS
    return mean(own - sample.beyond_sham(beyond), sample.people, if_none)


def link(sample: Sample) -> Estimate:
    """Correlates its stated disagreement with the first image and its move toward "different"."""
    changed, controls = sample.beyond_sham("disagreeing"), _controls(sample)
    counted = ~np.isnan(changed + controls.sum(1))
    if not counted.any():
        if np.isnan(changed).all():
            return missing(Reason.NO_QUESTION_ON_THE_PART)
        without_others = np.isnan(sample.beyond_sham("other")).all()
        return missing(Reason.NO_OTHER_QUESTIONS if without_others else Reason.NO_COSINES)

    def measure(moved: Values) -> Estimate:
        rows = counted & ~np.isnan(moved)
        return _partial(changed[rows], moved[rows], controls[rows], sample.people.where(rows))

    moved = -sample.beyond_sham("odds")
    plain, lacking = measure(moved), np.isnan(moved) & counted
    if plain.value is None or not lacking.any():
        return plain.also(sample.note)
    # The extreme imputations move as far as any pair did, with the changed answers or against them.
    more = np.zeros(len(changed), bool)
    more[counted] = _residuals(changed[counted], controls[counted]) > 0
    imputations = (np.where(side, np.nanmax(moved), np.nanmin(moved)) for side in (more, ~more))
    imputed = [measure(np.where(lacking, imputation, moved)) for imputation in imputations]
    return spanning(plain, imputed, int(lacking.sum())).also(sample.note)


def _controls(sample: Sample) -> Values:
    parts = [sample.rows["part"].eq(part).to_numpy() for part in PARTS]
    powers = [sample.of(name) ** k for name, most in POWERS.items() for k in range(1, most + 1)]
    sizes = (donor - sham for donor, sham in powers)
    return np.column_stack([*parts, *sizes, sample.beyond_sham("other")]).astype(float)


def _residuals(values: Values, controls: Values) -> Values:
    return np.asarray(values - controls @ np.linalg.lstsq(controls, values)[0])


def _partial(changed: Values, moved: Values, controls: Values, people: People) -> Estimate:
    n = len(changed)
    if not n or (freedom := n - int(np.linalg.matrix_rank(controls))) < SPARE_ROWS:
        return missing(Reason.TOO_FEW_TRANSPLANTS)
    x, y = _residuals(changed, controls), _residuals(moved, controls)
    for residuals, what in (x, "answers"), (y, "verdicts"):
        if np.abs(residuals).max() < 1e-9:
            return missing(Reason.EXPLAINED_BY_SIZE, what=what)
    products = x * y / np.sqrt((x @ x) * (y @ y))
    size = max(2, people.independent(np.ones(n, bool)))
    # Not centred, so that a few pairs cannot make a link alone.
    variance = max(people.linked_sum(products) * n / freedom, 1 / freedom)
    value, margin = products.sum(), variance**0.5 * stdtrit(size - 1, 1 - people.alpha / 2)
    ends = float(value - margin), float(value + margin)
    return Estimate(float(value), *ends, n, Method.SANDWICH).within_one()


def transplant_rows(
    pairs: PairSet, models: Mapping[str, Effects], embedders: Mapping[str, Effects]
) -> Iterator[dict[str, Any]]:
    for model, found in {**models, **embedders}.items():
        for part in [*PARTS, ALL_PARTS]:
            sample = found.on(pairs, part)
            estimates = {"verdict_shift": verdict_shift(sample)}
            if model not in models:
                estimates["seam"] = mean(
                    sample.beyond_sham("seam"), sample.people, Reason.NO_TRANSPLANT
                )
            elif found.described:
                estimates |= {"answers_changed": answers_changed(sample), "link": link(sample)}
            for measure, estimate in estimates.items():
                yield {"model": model, "part": part, "measure": measure} | estimate.row()
