"""A study as another is compared with it, and what makes two studies' measures unlike."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from faceprobe.analysis.reasons import UNINFORMATIVE, Reason, reasons_of
from faceprobe.analysis.scorecard.questions import NOT_ASKED, WITHHELD, Question
from faceprobe.config.models import entry_of

Row = dict[str, Any]

# What a model's answers record of it.
RECORDED = ("checkpoint", "revision", "adapter", "sampling", "layout", "served_as", "packages")
# The keys of its entry, and of its server, that cannot change an answer or that are RECORDED.
HARMLESS = {
    *("series", "step", "answers", "columns", "codes", "device", "environment", "shards"),
    *("resources", "rehearse", "look_inside", "also_stitched", "stop_if_unreadable"),
    *("self_test_tolerance", "allow_remote", "key_variable", "concurrency", "timeout", "retries"),
    *("quota_wait", "price", "blurs_faces", *RECORDED),
}
# The keys of `probes` that word what a question needs.
WORDING = {
    "identity": (
        *("identity", "identity_stitched", "instruction", "scale", "rating_instruction"),
        *("confidence", "confidence_instruction"),
    ),
    "attributes": ("instruction",),
}
# What else than its odds a measure can have ranked the pairs by.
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
class Compared:
    name: str  # No other of the studies has it.
    scorecard: pl.DataFrame
    provenance: dict[str, Any]
    attributes: Mapping[str, set[str]]  # By model, the ids of the questions that it was asked.
    pairs: str  # A sentence on those of its scorecard.
    pair_ids: set[str]  # Those pairs, by their two images.
    holds: bool
    answer: str  # Which parts of it hold.
    why: str
    scorecard_holds: bool
    doubted_models: list[str]

    @property
    def models(self) -> list[str]:
        return self.scorecard["model"].unique(maintain_order=True).to_list()

    def row(self, model: str, question: str) -> Row:
        """Empty for a model that it does not have."""
        rows = self.scorecard.filter(model=model, question=question)
        return rows.row(0, named=True) if rows.height else {}

    def reasons(self, model: str, question: str) -> dict[Reason, str]:
        return reasons_of(self.row(model, question))

    def is_reference(self, model: str) -> bool:
        return Reason.REFERENCE in self.reasons(model, "sees")

    def recorded(self, model: str, key: str) -> list[str]:
        """Those of a model's seeds are its own."""
        origins = self.provenance["models"]
        own = (each for each in origins if model in (each["model"], entry_of(each["model"])))
        return sorted({each[key] for each in own if each.get(key)})

    def entry(self, model: str) -> Row:
        entries = self.provenance["config"].get("models", [])
        return next((each for each in entries if each["name"] == entry_of(model)), {})

    def evidence(self, model: str, question: str) -> Reason | None:
        """Returns what this question's measure ranked the pairs by, or None for its odds."""
        return next((each for each in self.reasons(model, question) if each in EVIDENCE), None)


def obstacles(a: Compared, b: Compared, model: str, question: Question) -> list[str]:
    """Why there is no difference to give."""
    found = [why for study in (a, b) if (why := _unmeasured(study, model, question))]
    evidence = [study.evidence(model, question.name) for study in (a, b)]
    if not found and evidence[0] != evidence[1]:
        first, second = (EVIDENCE[each] if each else "its odds" for each in evidence)
        return [f"it is measured by {first} in {a.name} and by {second} in {b.name}"]
    return found


def _unmeasured(study: Compared, model: str, question: Question) -> str | None:
    if not (row := study.row(model, question.name)):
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


def caveats(a: Compared, b: Compared, model: str, question: Question) -> Iterator[str]:
    """What else than the faces could have made a difference."""
    for study in a, b:
        if not study.scorecard_holds:
            yield f"the scorecard of {study.name} does not hold as it stands"
        if model in study.doubted_models:
            yield f"its results in {study.name} do not hold as they stand"
        reasons = study.reasons(model, question.name)
        yield from (DOUBTS[each].format(study.name) for each in reasons if each in DOUBTS)
    if a.is_reference(model) and b.is_reference(model):
        yield from _of_an_embedder(a, b, question)
    else:
        yield from _of_the_model(a, b, model)
        yield from _of_the_questions(a, b, model, question)


def _of_an_embedder(a: Compared, b: Compared, question: Question) -> Iterator[str]:
    weights = [set((s.provenance["digests"]["embedder_weights"] or {}).values()) for s in (a, b)]
    if all(weights) and weights[0] != weights[1]:
        yield f"{a.name} and {b.name} did not use all the same embedders' weights"
    if question.name == "biased":
        yield "its threshold was fitted to each dataset"


def _of_the_model(a: Compared, b: Compared, model: str) -> Iterator[str]:
    for key in RECORDED:
        first, second = (", ".join(s.recorded(model, key)) or "not recorded" for s in (a, b))
        if first != second:
            yield f"its `{key}` is {first} in {a.name} and {second} in {b.name}"
    ours, theirs = _settings(a.entry(model)), _settings(b.entry(model))
    for key in _differing(ours, theirs, ours):
        yield f"its `{key}` differs between {a.name} and {b.name}"


def _settings(entry: Row) -> Row:
    """Returns those that can change an answer. Two models of one name may be on two servers."""
    settings = {key: value for key, value in entry.items() if key not in HARMLESS}
    if isinstance(server := entry.get("server"), dict):
        settings["server"] = _settings(server)
    return settings


def _of_the_questions(a: Compared, b: Compared, model: str, question: Question) -> Iterator[str]:
    between = f"between {a.name} and {b.name}"
    # A stated comparison is made of the attribute questions.
    if {"attributes", "intervention"} & set(question.needs):
        texts = {study.provenance["digests"]["questions"] for study in (a, b)}
        if a.attributes.get(model) != b.attributes.get(model) or len(texts) > 1:
            yield f"the attribute questions differ {between}"
    wording = WORDING["attributes" if question.name == "describes" else "identity"]
    first, second = (study.provenance["config"].get("probes", {}) for study in (a, b))
    for key in _differing(first, second, wording):
        yield f"`probes.{key}` differs {between}"
    if question.name == "biased" and a.evidence(model, "sees") != b.evidence(model, "sees"):
        rated = [
            study.name for study in (a, b) if study.evidence(model, "sees") == Reason.BY_RATING
        ]
        yield from (f"only in {name} are its verdicts made from ratings" for name in rated)
    if question.name == "sees_face":
        first, second = (s.provenance["config"].get("conditions", {}) for s in (a, b))
        if first.get("face_only") != second.get("face_only"):
            yield f"`conditions.face_only` differs {between}"


def _differing(first: Row, second: Row, keys: Iterable[str]) -> list[str]:
    """Of those that both record. The results of `faceprobe score` record none."""
    return [key for key in keys if key in first and key in second and first[key] != second[key]]
