"""A study as another is compared with it, and what makes two studies' measures unlike."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from faceprobe.analysis.answers.readings import GRADED
from faceprobe.analysis.metrics.paper import UNINFORMATIVE
from faceprobe.analysis.scorecard.card import BY_COSINE, REFERENCE
from faceprobe.analysis.scorecard.questions import NOT_ASKED, WITHHELD, Question
from faceprobe.config.models import entry_of

Row = dict[str, Any]

# What a model's answers record of it, and the settings of its entry that can change an answer.
RECORDED = ("checkpoint", "revision", "adapter", "sampling", "layout", "served_as")
SETTINGS = (
    *("dtype", "processor", "processor_from", "chat_template", "chat_template_kwargs"),
    *("max_tokens", "thinking_tokens", "engine", "engine_args", "scale", "confidence", "only"),
)
# The keys of `probes` that word what a question needs.
WORDING = {
    "identity": (
        *("identity", "identity_stitched", "instruction", "scale", "rating_instruction"),
        *("confidence", "confidence_instruction"),
    ),
    "attributes": ("instruction",),
}
ODDS = "its odds"
BY_ODDS_IF_ANY = ("sees", "sees_face", "tracks", "follows_edits")
# Words in a scorecard's reason, and what they mean for a difference.
DOUBTS = {
    BY_COSINE: "the pairs of {} were chosen by their cosine",
    "comes from the correction": "in {} it rests on a rate of 0 or 1, so on the number of pairs",
    "verdicts without": "in {} some verdicts lack what the others are ranked by",
}


@dataclass(frozen=True)
class Compared:
    name: str  # No other of the studies has it.
    scorecard: pl.DataFrame
    provenance: dict[str, Any]
    attributes: Mapping[str, set[str]]  # By model, the ids of the questions that it was asked.
    pairs: str  # A sentence on those of its scorecard.
    holds: bool
    why: str

    @property
    def models(self) -> list[str]:
        return self.scorecard["model"].unique(maintain_order=True).to_list()

    def row(self, model: str, question: str) -> Row:
        """Empty for a model that it does not have."""
        rows = self.scorecard.filter(model=model, question=question)
        return rows.row(0, named=True) if rows.height else {}

    def reason(self, model: str, question: str) -> str:
        return self.row(model, question).get("reason") or ""

    def is_reference(self, model: str) -> bool:
        return REFERENCE in self.reason(model, "sees")

    def recorded(self, model: str, key: str) -> list[str]:
        """Those of a model's seeds are its own."""
        origins = self.provenance["models"]
        own = (each for each in origins if model in (each["model"], entry_of(each["model"])))
        return sorted({each[key] for each in own if each.get(key)})

    def entry(self, model: str) -> Row:
        entries = self.provenance["config"].get("models", [])
        return next((each for each in entries if each["name"] == entry_of(model)), {})

    def evidence(self, model: str, question: str) -> str:
        """What this question's measure ranked the pairs by."""
        own = self.reason(model, question)
        if "the same for every pair" in own:
            return "one answer for every pair"
        if "of the verdicts" in own:
            return "its verdicts"
        # Only the reasons of these two name a rating or a confidence.
        told = own if question == "sees_face" else self.reason(model, "sees")
        return next((f"its {each}" for each in GRADED if f"by its {each}" in told), ODDS)


def obstacles(a: Compared, b: Compared, model: str, question: Question) -> list[str]:
    """Why there is no difference to give."""
    found = [why for study in (a, b) if (why := _unmeasured(study, model, question))]
    first, second = (study.evidence(model, question.name) for study in (a, b))
    if not found and question.name in BY_ODDS_IF_ANY and first != second:
        return [f"it is measured by {first} in {a.name} and by {second} in {b.name}"]
    return found


def _unmeasured(study: Compared, model: str, question: Question) -> str | None:
    if not (row := study.row(model, question.name)):
        return f"{study.name} does not have this model"
    if row["answer"] == NOT_ASKED:
        return f"it was not asked in {study.name}"
    if row["answer"] == WITHHELD:
        return f"it is withheld in {study.name}, whose pairs were chosen by their cosine"
    reason = study.reason(model, question.name)
    if row["value"] is None:
        return f"it has no value in {study.name} ({reason})"
    if uninformative := next((each for each in UNINFORMATIVE if each in reason), None):
        return f"in {study.name} it is {uninformative}"
    return None


def caveats(a: Compared, b: Compared, model: str, question: Question) -> Iterator[str]:
    """What else than the faces could have made a difference."""
    for study in a, b:
        if not study.holds:
            yield f"{study.name} does not hold as it stands"
        reason = study.reason(model, question.name)
        yield from (text.format(study.name) for words, text in DOUBTS.items() if words in reason)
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
    for key in _differing(a.entry(model), b.entry(model), SETTINGS):
        yield f"its `{key}` differs between {a.name} and {b.name}"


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
        rated = [study.name for study in (a, b) if study.evidence(model, "sees") == "its rating"]
        yield from (f"only in {name} are its verdicts made from ratings" for name in rated)
    if question.name == "sees_face":
        first, second = (s.provenance["config"].get("conditions", {}) for s in (a, b))
        if first.get("face_only") != second.get("face_only"):
            yield f"`conditions.face_only` differs {between}"


def _differing(first: Row, second: Row, keys: tuple[str, ...]) -> list[str]:
    """Of those that both record. The results of `faceprobe score` record none."""
    return [key for key in keys if key in first and key in second and first[key] != second[key]]
