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
from faceprobe.analysis.statistics.clusters import Clusters, Values
from faceprobe.analysis.statistics.intervals import (
    Estimate,
    Method,
    mean,
    missing,
    widened_for_imputations,
)
from faceprobe.probes.catalogue import ATTRIBUTE, TRANSPLANT, TRANSPLANT_ATTRIBUTE
from faceprobe.stimuli.table import PARTS, VERSIONS, transplant_name
from faceprobe.tables.columns import NUMBER, TEXT

# The part that each `region` of the questions is about.
PART_OF = {"eyes": "eyes", "brows": "eyes", "eyebrows": "eyes", "nose": "nose"}
PART_OF |= {"lips": "mouth", "mouth": "mouth"}
ALL_PARTS = "all"
_PART = pl.col("condition").str.split(":").list.first()
KEY = ["pair_id", "condition"]
# The first three are the shares of answers that an edit changed: about the replaced part, about all
# else, and about the other PARTS. The last is the share of the answers about the replaced part that
# disagree with the pair's first image.
CHANGES = ["own", "other", "rival", "disagreeing"]
# An edit's size is its cosine to the pair's first image, that to its unedited self, and its seam.
SIZES = ["cosine", "likeness", "seam"]
POWERS = {"cosine": 3, "likeness": 2, "seam": 1}  # A verdict is no straight line in the cosine.
SPARE_ROWS = 10  # A fit needs this many more rows than it has terms.


@dataclass(frozen=True)
class TransplantEffects:
    """What the transplants did to one responder.

    `table` has a row for each pair and part, with `odds`, CHANGES and SIZES for donor and sham.
    """

    table: pl.DataFrame
    note: Reason | None  # What stands in for the log-odds, if anything does.
    described: bool = True  # Whether the edited faces got the attribute questions.

    def on(self, pairs: PairSet, part: str = ALL_PARTS) -> "TransplantSample":
        """Selects the transplants of these pairs, for one part of the face or for all."""
        rows = self.table if part == ALL_PARTS else self.table.filter(part=part)
        places = pairs.table.select("pair_id").with_row_index("place")
        rows = rows.join(places, on="pair_id", maintain_order="left")
        return TransplantSample(rows, pairs.people.where(rows["place"].to_numpy()), self.note)


@dataclass(frozen=True)
class TransplantSample:
    """Some rows of `TransplantEffects.table`, with their clusters."""

    rows: pl.DataFrame
    clusters: Clusters
    note: Reason | None

    def donor_and_sham(self, name: str) -> Values:
        """Returns a measure's values under the donor's part and under the sham's, as two rows."""
        columns = [self.rows[f"{name}_{version}"].cast(NUMBER) for version in VERSIONS]
        return np.array(columns, float)

    def beyond_sham(self, name: str) -> Values:
        donor, sham = self.donor_and_sham(name)
        return np.asarray(donor - sham)


def effects(
    pairs: pl.DataFrame, readings: pl.DataFrame, questions: pl.DataFrame, sizes: pl.DataFrame | None
) -> TransplantEffects | None:
    """Returns what the transplants did to a model, or None if it was not asked about them.

    Several seeds or observers are first averaged into one answer.
    """
    readings = readings.with_columns(pl.col(pl.Categorical).cast(TEXT), yes=SAID)
    if is_pooled(readings):
        requests = readings.group_by("probe", "item", "question", "variant", maintain_order=True)
        readings = requests.agg(pl.col("yes", "evidence").mean(), pl.col("graded").first())
    verdicts = readings.filter(probe=TRANSPLANT.name)
    if verdicts.is_empty():
        return None
    log_odds, note = _verdict_scale(verdicts)
    table = verdicts.select(pair_id="item", condition="variant", odds=log_odds)
    table = table.join(_answer_changes(pairs, readings, questions), on=KEY, how="left")
    described = TRANSPLANT_ATTRIBUTE.name in readings["probe"]
    return TransplantEffects(_donor_beside_sham(table, sizes), note, described)


def embedder_effects(sizes: pl.DataFrame) -> TransplantEffects:
    """Returns what the transplants did to the embedder, whose cosine stands in for log-odds."""
    table = sizes.select(*KEY, odds="cosine", **dict.fromkeys(CHANGES))
    return TransplantEffects(_donor_beside_sham(table, sizes), Reason.IN_COSINES)


def _verdict_scale(verdicts: pl.DataFrame) -> tuple[pl.Expr, Reason | None]:
    """Chooses what a verdict's move is measured in, with a remark unless that is the log-odds.

    If half or more of the verdicts lack usable log-odds, the bare verdicts are taken.
    """
    known = pl.when(pl.col("evidence").abs() < LARGEST_LOG_ODDS).then("evidence")
    if verdicts.select(known.count()).item() <= verdicts["yes"].count() / 2:
        return pl.col("yes"), Reason.BY_VERDICTS
    if graded := verdicts["graded"].drop_nulls().first():
        return known, BY_GRADE[str(graded)]
    # A server leaves out the surest odds, so those stand at the extreme of the others.
    return pl.coalesce(known, (2 * pl.col("yes") - 1) * known.abs().max()), None


def _answer_changes(
    pairs: pl.DataFrame, readings: pl.DataFrame, questions: pl.DataFrame
) -> pl.DataFrame:
    """Returns the shares of attribute answers that changed (CHANGES), by pair and transplant.

    A question counts if it was answered for the unedited face, the donor's edit and the sham's.
    """
    baseline = readings.filter(probe=ATTRIBUTE.name).select("question", "item", "yes")
    about = pl.col("region").str.to_lowercase().replace_strict(PART_OF, default="")
    rows = (
        readings.filter(probe=TRANSPLANT_ATTRIBUTE.name)
        .select("question", "yes", pair_id="item", condition="variant")
        .join(pairs["pair_id", "image_a", "image_b"], on="pair_id")
        .join(baseline.rename({"item": "image_b", "yes": "before"}), on=["image_b", "question"])
        .join(baseline.rename({"item": "image_a", "yes": "first"}), ["image_a", "question"], "left")
        .join(questions.select(question="id", about=about), on="question")
        .with_columns(part=_PART, changed=(pl.col("yes") - pl.col("before")).abs())
        .filter(pl.col("changed").count().over("pair_id", "part", "question") == len(VERSIONS))
    )
    changed = pl.col("changed")
    is_about_part = pl.col("about") == pl.col("part")
    other = changed.filter(~is_about_part).mean()
    rivals = [changed.filter(~is_about_part, pl.col("about") == part).mean() for part in PARTS]
    return rows.group_by(KEY).agg(
        own=changed.filter(is_about_part).mean(),
        other=other,
        rival=pl.mean_horizontal(rivals).fill_null(other),
        disagreeing=(pl.col("yes") - pl.col("first")).abs().filter(is_about_part).mean(),
    )


def _donor_beside_sham(table: pl.DataFrame, sizes: pl.DataFrame | None) -> pl.DataFrame:
    """Adds the edits' SIZES, and joins the donor's and the sham's rows for each pair and part."""
    if sizes is None:
        table = table.with_columns(pl.lit(None, NUMBER).alias(name) for name in SIZES)
    else:
        table = table.join(sizes.select(*KEY, *SIZES), on=KEY, how="left")

    def rows_of(version: str) -> pl.DataFrame:
        conditions = [transplant_name(part, version) for part in PARTS]
        rows = table.filter(pl.col("condition").is_in(conditions))
        return rows.select("pair_id", pl.exclude(KEY).name.suffix(f"_{version}"), part=_PART)

    donor, sham = (rows_of(version) for version in VERSIONS)
    return donor.join(sham, on=["pair_id", "part"]).sort("pair_id", "part")


def verdict_shift(sample: TransplantSample) -> Estimate:
    """Returns the mean log-odds of "same" with a donor's part, less that with a sham's."""
    shift = mean(sample.beyond_sham("odds"), sample.clusters, Reason.NO_TWO_VERDICTS)
    return shift.also(sample.note)


def answers_changed(sample: TransplantSample, beyond: str = "other") -> Estimate:
    """Returns how much more a transplant changes the answers about its part than other answers.

    `beyond` names the share in CHANGES to compare with. Both are taken beyond the sham's.
    """
    about_part = sample.beyond_sham("own")
    if_none = (
        Reason.NO_QUESTION_ON_THE_PART if np.isnan(about_part).all() else Reason.NO_OTHER_QUESTIONS
    )
    return mean(about_part - sample.beyond_sham(beyond), sample.clusters, if_none)


def link(sample: TransplantSample) -> Estimate:
    """Returns how far a transplant's effect on the stated attributes goes with that on the verdict.

    This is the partial correlation of the disagreement with the pair's first image and the move
    toward "different", each beyond the sham's. Its interval allows for missing verdicts.
    """
    changed = sample.beyond_sham("disagreeing")
    covariates = _covariates(sample)
    counted = ~np.isnan(changed + covariates.sum(1))
    if not counted.any():
        if np.isnan(changed).all():
            return missing(Reason.NO_QUESTION_ON_THE_PART)
        without_others = np.isnan(sample.beyond_sham("other")).all()
        return missing(Reason.NO_OTHER_QUESTIONS if without_others else Reason.NO_COSINES)

    def correlation_with(moved: Values) -> Estimate:
        rows = counted & ~np.isnan(moved)
        clusters = sample.clusters.where(rows)
        return _partial_correlation(changed[rows], moved[rows], covariates[rows], clusters)

    moved = -sample.beyond_sham("odds")
    observed = correlation_with(moved)
    no_verdict = np.isnan(moved) & counted
    if observed.value is None or not no_verdict.any():
        return observed.also(sample.note)
    # The extreme imputations move as far as any pair did, with the changed answers or against them.
    changed_more = np.zeros(len(changed), bool)
    changed_more[counted] = _residuals(changed[counted], covariates[counted]) > 0
    imputed = []
    for moves_most in changed_more, ~changed_more:
        extremes = np.where(moves_most, np.nanmax(moved), np.nanmin(moved))
        imputed.append(correlation_with(np.where(no_verdict, extremes, moved)))
    return widened_for_imputations(observed, imputed, int(no_verdict.sum())).also(sample.note)


def _covariates(sample: TransplantSample) -> Values:
    """Returns the columns that `link` holds fixed: the part, the edit's size and other changes."""
    columns = [sample.rows["part"].eq(part).to_numpy() for part in PARTS]
    for size, highest_power in POWERS.items():
        for power in range(1, highest_power + 1):
            donor, sham = sample.donor_and_sham(size) ** power
            columns.append(donor - sham)
    columns.append(sample.beyond_sham("other"))
    return np.column_stack(columns).astype(float)


def _residuals(values: Values, covariates: Values) -> Values:
    return np.asarray(values - covariates @ np.linalg.lstsq(covariates, values)[0])


def _partial_correlation(
    changed: Values, moved: Values, covariates: Values, clusters: Clusters
) -> Estimate:
    """Correlates the change in the answers with the move of the verdict, given the covariates."""
    n = len(changed)
    terms = int(np.linalg.matrix_rank(covariates)) if n else 0
    if n - terms < SPARE_ROWS:
        return missing(Reason.TOO_FEW_TRANSPLANTS)
    x, y = _residuals(changed, covariates), _residuals(moved, covariates)
    for residuals, what in (x, "answers"), (y, "verdicts"):
        if np.abs(residuals).max() < 1e-9:
            return missing(Reason.EXPLAINED_BY_SIZE, what=what)
    products = x * y / np.sqrt((x @ x) * (y @ y))
    value = float(products.sum())
    # The products are not centred, so that a few pairs cannot make a link alone.
    variance = clusters.cluster_robust_variance(products, n, terms, floor=1 / (n - terms))
    margin = float(variance**0.5 * stdtrit(clusters.t_sample_size - 1, 1 - clusters.alpha / 2))
    return Estimate(value, value - margin, value + margin, n, Method.SANDWICH).within_one()


def transplant_rows(
    pairs: PairSet,
    models: Mapping[str, TransplantEffects],
    embedders: Mapping[str, TransplantEffects],
) -> Iterator[dict[str, Any]]:
    """Yields the rows of transplants.csv, by responder, part and measure."""
    for model, responder_effects in {**models, **embedders}.items():
        for part in [*PARTS, ALL_PARTS]:
            sample = responder_effects.on(pairs, part)
            estimates = {"verdict_shift": verdict_shift(sample)}
            if model not in models:
                estimates["seam"] = mean(
                    sample.beyond_sham("seam"), sample.clusters, Reason.NO_TRANSPLANT
                )
            elif responder_effects.described:
                estimates |= {"answers_changed": answers_changed(sample), "link": link(sample)}
            for measure, estimate in estimates.items():
                yield {"model": model, "part": part, "measure": measure} | estimate.row()
