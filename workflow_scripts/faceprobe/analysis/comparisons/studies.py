"""The differences between studies' scorecards, and what besides the faces could have made them.

In the simulations of tests/analysis/test_study_differences.py, the intervals of `sees` and `biased`
both held the truth in over 99% of runs, with shared pairs and with refusals too. AUCs of 0.76 and
0.92 were told apart in 90% of runs on 200 pairs, and 0.82 and 0.87 in 63% on 1,000.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import polars as pl

from faceprobe.analysis.reasons import UNINFORMATIVE, Reason, reasons_of
from faceprobe.analysis.scorecard.questions import (
    FALSE_YES,
    NOT_ASKED,
    QUESTIONS,
    UNDECIDED,
    WITHHELD,
    Question,
)
from faceprobe.config.imported import entry_of
from faceprobe.tables.columns import COUNT, NUMBER, TEXT

Row = dict[str, Any]

# The most that the chance may be that any interval of one model between two studies misses. Each
# of two scorecards spends FALSE_YES on all of its low ends, and as much on its high ends.
ANY_MISS = 4 * FALSE_YES
HIGHER, LOWER = "higher", "lower"
COLUMNS = (
    dict.fromkeys(["model", "question", "study_a", "study_b"], TEXT)
    | dict.fromkeys(["value_a", "value_b", "difference", "ci_low", "ci_high"], NUMBER)
    | dict.fromkeys(["n_a", "n_b"], COUNT)
    | dict.fromkeys(["change", "reason"], TEXT)
)

# A model's answers record these facts about the model.
RECORDED = ("checkpoint", "revision", "adapter", "sampling", "layout", "served_as", "packages")
# These keys of a model's entry, and of its server, cannot change an answer or are RECORDED.
HARMLESS = {
    *("series", "step", "answers", "columns", "codes", "device", "environment", "shards"),
    *("resources", "rehearse", "look_inside", "also_stitched", "stop_if_unreadable"),
    *("self_test_tolerance", "allow_remote", "key_variable", "concurrency", "timeout", "retries"),
    *("quota_wait", "price", "blurs_faces", *RECORDED),
}
# These keys of `probes` set the wording of each kind of prompt.
WORDING = {
    "identity": (
        *("identity", "identity_stitched", "instruction", "scale", "rating_instruction"),
        *("confidence", "confidence_instruction"),
    ),
    "attributes": ("instruction",),
}
# A measure may have ranked the pairs by one of these, in place of the log-odds.
EVIDENCE = {
    Reason.BY_VERDICTS: "its verdicts",
    Reason.AGREEMENT_CUT: "its verdicts",
    Reason.BY_RATING: "its rating",
    Reason.BY_CONFIDENCE: "its confidence",
    Reason.BY_LEVEL: "its level of confidence",
}
# What a scorecard's reason means for a difference.
DOUBTS = {
    Reason.BY_COSINE: "the pairs of {} were chosen by their cosine",
    Reason.EXTREME_RATE: "in {} it rests on a rate of 0 or 1, so on the number of pairs",
    Reason.SOME_WITHOUT_ODDS: "in {} some verdicts lack the odds that the others are ranked by",
    Reason.SOME_UNGRADED: "in {} some verdicts lack the grade that the others are ranked by",
}


@dataclass(frozen=True)
class ComparedStudy:
    """What a comparison needs to know of one study's results."""

    name: str  # It is unique among the studies that are compared.
    scorecard: pl.DataFrame
    provenance: dict[str, Any]
    attributes: Mapping[str, set[str]]  # The ids of the questions that each model was asked.
    pairs: str  # A sentence that describes the scorecard's pairs.
    pair_ids: set[str]  # The scorecard's pairs, each named by its two images.
    holds: bool  # Whether the study passed its validity checks.
    answer: str  # Which parts of the study passed them, in words.
    why: str
    scorecard_holds: bool
    doubted_models: list[str]

    @property
    def models(self) -> list[str]:
        return self.scorecard["model"].unique(maintain_order=True).to_list()

    def row(self, model: str, question: str) -> Row:
        """Returns a row of the scorecard, which is empty if the study lacks the model."""
        rows = self.scorecard.filter(model=model, question=question)
        return rows.row(0, named=True) if rows.height else {}

    def reasons(self, model: str, question: str) -> dict[Reason, str]:
        return reasons_of(self.row(model, question))

    def is_reference(self, model: str) -> bool:
        """Tells whether the "model" is an embedder, which a scorecard lists for reference."""
        return Reason.REFERENCE in self.reasons(model, "sees")

    def recorded(self, model: str, key: str) -> list[str]:
        """Returns the distinct values of `key` that the provenance has for a model or its seeds."""
        values = set()
        for origin in self.provenance["models"]:
            if model in (origin["model"], entry_of(origin["model"])) and origin.get(key):
                values.add(origin[key])
        return sorted(values)

    def entry(self, model: str) -> Row:
        """Returns the model's entry in the study's config, which is empty if it has none."""
        entries = self.provenance["config"].get("models", [])
        return next((entry for entry in entries if entry["name"] == entry_of(model)), {})

    def evidence(self, model: str, question: str) -> Reason | None:
        """Returns what a question's measure ranked the pairs by, or None for the log-odds."""
        reasons = self.reasons(model, question)
        return next((reason for reason in reasons if reason in EVIDENCE), None)


class Difference(NamedTuple):
    """The later study's value less the earlier one's."""

    model: str
    question: Question
    a: ComparedStudy
    b: ComparedStudy
    value: float | None
    interval: tuple[float, float] | None
    reasons: list[str]  # Why it is missing, or what else than the faces could have made it.

    @property
    def change(self) -> str | None:
        if not self.interval:
            return None
        low, high = self.interval
        if low > 0:
            return HIGHER
        return LOWER if high < 0 else UNDECIDED


def interval_of_a_difference(first: Row, second: Row, overlap: float) -> tuple[float, float]:
    """Returns the interval of the second scorecard row's value less the first's.

    The margins of independent studies add in quadrature. `overlap` is the share of the pairs that
    both have, and these are taken to have opposite errors, which is the worst case. What missing
    answers leave open is no chance error, and is added in full.
    """

    def margin(a: float, b: float) -> float:
        return math.sqrt(a**2 + b**2 + 2 * overlap * a * b)

    least_a, most_a = _span(first)
    least_b, most_b = _span(second)
    return (
        least_b - most_a - margin(least_b - second["ci_low"], first["ci_high"] - most_a),
        most_b - least_a + margin(second["ci_high"] - most_b, least_a - first["ci_low"]),
    )


def _span(row: Row) -> tuple[float, float]:
    """Returns the least and the most that a row's value is as missing answers are imputed."""
    if row["span_low"] is None:
        return row["value"], row["value"]
    return row["span_low"], row["span_high"]


def differences(studies: Sequence[ComparedStudy]) -> list[Difference]:
    """Compares every two studies on each scorecard question, for each model that either has."""
    result = []
    for a, b in combinations(studies, 2):
        overlap = len(a.pair_ids & b.pair_ids) / math.sqrt(len(a.pair_ids) * len(b.pair_ids))
        for model in dict.fromkeys([*a.models, *b.models]):
            result += [_difference(a, b, model, question, overlap) for question in QUESTIONS]
    return result


def _difference(
    a: ComparedStudy, b: ComparedStudy, model: str, question: Question, overlap: float
) -> Difference:
    """Returns study b's value less study a's with its caveats, or the reasons why there is none."""
    if reasons := obstacles(a, b, model, question):
        return Difference(model, question, a, b, None, None, reasons)
    first, second = a.row(model, question.name), b.row(model, question.name)
    without_interval = [
        study.name for study, row in ((a, first), (b, second)) if row["ci_low"] is None
    ]
    interval = None if without_interval else interval_of_a_difference(first, second, overlap)
    reasons = [f"it has no interval in {name}" for name in without_interval]
    reasons += caveats(a, b, model, question)
    return Difference(model, question, a, b, second["value"] - first["value"], interval, reasons)


def differences_as_table(study_differences: Sequence[Difference]) -> pl.DataFrame:
    rows = []
    for difference in study_differences:
        model, question = difference.model, difference.question.name
        first, second = difference.a.row(model, question), difference.b.row(model, question)
        low, high = difference.interval or (None, None)
        rows.append(
            {
                "model": model,
                "question": question,
                "study_a": difference.a.name,
                "study_b": difference.b.name,
                "value_a": first.get("value"),
                "value_b": second.get("value"),
                "difference": difference.value,
                "ci_low": low,
                "ci_high": high,
                "n_a": first.get("n"),
                "n_b": second.get("n"),
                "change": difference.change,
                "reason": "; ".join(difference.reasons) or None,
            }
        )
    return pl.DataFrame(rows, COLUMNS)


def obstacles(a: ComparedStudy, b: ComparedStudy, model: str, question: Question) -> list[str]:
    """Returns the reasons why two studies' values for a model and question cannot be subtracted."""
    unmeasured = [_why_unmeasured(study, model, question) for study in (a, b)]
    if any(unmeasured):
        return [why for why in unmeasured if why]
    evidence_a, evidence_b = a.evidence(model, question.name), b.evidence(model, question.name)
    if evidence_a != evidence_b:
        first = EVIDENCE[evidence_a] if evidence_a else "its odds"
        second = EVIDENCE[evidence_b] if evidence_b else "its odds"
        return [f"it is measured by {first} in {a.name} and by {second} in {b.name}"]
    return []


def _why_unmeasured(study: ComparedStudy, model: str, question: Question) -> str | None:
    """Returns why a study has no usable value for a model and question, or None if it has one."""
    row = study.row(model, question.name)
    if not row:
        return f"{study.name} does not have this model"
    if row["answer"] == NOT_ASKED:
        return f"it was not asked in {study.name}"
    if row["answer"] == WITHHELD:
        return f"it is withheld in {study.name}, whose pairs were chosen by their cosine"
    if row["value"] is None:
        return f"it has no value in {study.name} ({row['reason']})"
    for reason, sentence in reasons_of(row).items():
        if reason in UNINFORMATIVE:
            return f"in {study.name} it is {sentence}"
    return None


def caveats(a: ComparedStudy, b: ComparedStudy, model: str, question: Question) -> Iterator[str]:
    """Yields whatever, besides the faces, could have made two studies' values differ."""
    for study in a, b:
        if not study.scorecard_holds:
            yield f"the scorecard of {study.name} does not hold as it stands"
        if model in study.doubted_models:
            yield f"its results in {study.name} do not hold as they stand"
        for reason in study.reasons(model, question.name):
            if reason in DOUBTS:
                yield DOUBTS[reason].format(study.name)
    if a.is_reference(model) and b.is_reference(model):
        yield from _embedder_caveats(a, b, question)
    else:
        yield from _model_caveats(a, b, model)
        yield from _prompt_caveats(a, b, model, question)


def _embedder_caveats(a: ComparedStudy, b: ComparedStudy, question: Question) -> Iterator[str]:
    """Yields the ways in which two studies' embedders differ."""
    weights_a = set((a.provenance["digests"]["embedder_weights"] or {}).values())
    weights_b = set((b.provenance["digests"]["embedder_weights"] or {}).values())
    if weights_a and weights_b and weights_a != weights_b:
        yield f"{a.name} and {b.name} did not use all the same embedders' weights"
    if question.name == "biased":
        yield "its threshold was fitted to each dataset"


def _model_caveats(a: ComparedStudy, b: ComparedStudy, model: str) -> Iterator[str]:
    """Yields the ways in which a model of one name differs between two studies."""
    for key in RECORDED:
        first = ", ".join(a.recorded(model, key)) or "not recorded"
        second = ", ".join(b.recorded(model, key)) or "not recorded"
        if first != second:
            yield f"its `{key}` is {first} in {a.name} and {second} in {b.name}"
    settings_a, settings_b = (
        _effective_settings(a.entry(model)),
        _effective_settings(b.entry(model)),
    )
    for key in _differing_keys(settings_a, settings_b, settings_a):
        yield f"its `{key}` differs between {a.name} and {b.name}"


def _effective_settings(entry: Row) -> Row:
    """Returns the settings of a model's entry that can change an answer.

    Its server's settings count too, since two models of one name may be on two servers.
    """
    settings = {key: value for key, value in entry.items() if key not in HARMLESS}
    if isinstance(server := entry.get("server"), dict):
        settings["server"] = _effective_settings(server)
    return settings


def _prompt_caveats(
    a: ComparedStudy, b: ComparedStudy, model: str, question: Question
) -> Iterator[str]:
    """Yields how two studies differ in the prompts or images behind a scorecard question."""
    between = f"between {a.name} and {b.name}"
    # A stated comparison is made of the attribute questions.
    if {"attributes", "intervention"} & set(question.needs):
        texts = {study.provenance["digests"]["questions"] for study in (a, b)}
        if a.attributes.get(model) != b.attributes.get(model) or len(texts) > 1:
            yield f"the attribute questions differ {between}"
    wording = WORDING["attributes" if question.name == "describes" else "identity"]
    first, second = (study.provenance["config"].get("probes", {}) for study in (a, b))
    for key in _differing_keys(first, second, wording):
        yield f"`probes.{key}` differs {between}"
    if question.name == "biased" and a.evidence(model, "sees") != b.evidence(model, "sees"):
        for study in a, b:
            if study.evidence(model, "sees") == Reason.BY_RATING:
                yield f"only in {study.name} are its verdicts made from ratings"
    if question.name == "sees_face":
        first, second = (study.provenance["config"].get("conditions", {}) for study in (a, b))
        if first.get("face_only") != second.get("face_only"):
            yield f"`conditions.face_only` differs {between}"


def _differing_keys(first: Row, second: Row, keys: Iterable[str]) -> list[str]:
    """Returns the `keys` that both mappings have, with different values.

    A key that one lacks is no difference, since the results of `faceprobe score` record none.
    """
    return [key for key in keys if key in first and key in second and first[key] != second[key]]
