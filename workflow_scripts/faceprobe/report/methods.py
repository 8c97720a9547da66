"""A methods paragraph, from what the tables record of how they were made."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from faceprobe.probes.catalogue import CONTROLS, TRANSPLANT
from faceprobe.tables.schemas import MATCHED, ORDINARY_SETUPS

DATASETS = {"celebamask-hq": "CelebAMask-HQ", "orl": "the ORL Database of Faces"}
STRATEGIES = {
    "published": "at random around the paper's mean cosine similarity for each setup",
    "extremes": "at the extremes of cosine similarity",
    "verified": "at the extremes of cosine similarity among those that passed an audit",
    "band": "at random from a range of cosine similarity for each setup",
}


def methods(
    pairs: pl.DataFrame,
    readings: Mapping[str, pl.DataFrame],
    provenance: dict[str, Any],
    conditions: pl.DataFrame,
) -> str:
    config = provenance["config"]
    scoring = config["scoring"]
    # The first release recorded any config that `score` was given, whatever had made the tables.
    made_by = config if "digests" in provenance else {}
    sentences = [
        f"We followed Khoshnoodi and Bargal, with faceprobe {provenance['faceprobe']}.",
        *_pairs(pairs, made_by),
        f"We evaluated {_listed([*dict.fromkeys(map(_model, provenance['models']))])}.",
        *_by_model({model: _asked(each) for model, each in readings.items()}),
    ]
    if all(model["checkpoint"] for model in provenance["models"]) and not _sampled(made_by):
        sentences.append("Decoding was greedy, and the generated text decided each answer.")
    if settled := sum(each["settled"].sum() for each in readings.values()):
        sentences.append(f"We settled {settled:,} answers that the rules left unclear.")
    sentences += _controls(readings)
    if names := conditions["condition"].unique(maintain_order=True).to_list():
        sentences.append(
            f"The conditions were: {_listed(names)}. Each was compared with the plain answers on "
            "the same pairs, by a paired bootstrap with Holm's correction."
        )
    if any("attribute" in each["probe"] for each in readings.values()):
        thresholds = f"{scoring['tau_same']:g} and {scoring['tau_different']:g}"
        sentences.append(f"Coherence used thresholds of {thresholds}.")
    sentences += [
        "We computed d′ and c with the log-linear correction.",
        "Intervals are 95%: modified Wilson for proportions, from Jeffreys posteriors for d′ and "
        "c, and from a Bayesian bootstrap otherwise, allowing for people who recur across pairs.",
        "The scorecard's are widened by Bonferroni's rule over all its models and questions, and "
        "to every filling of the missing verdicts.",
    ]
    return " ".join(sentences)


def _sampled(config: dict[str, Any]) -> bool:
    return any(m["engine_args"].get("temperature", 0) != 0 for m in config.get("models", []))


def _asked(readings: pl.DataFrame) -> str:
    count = readings.filter(probe="attribute")["question"].n_unique()
    questions = f"{count} yes-or-no question{'s' * (count != 1)} about each face"
    if readings.filter(probe="identity").is_empty():
        return f"asked only {questions}" if count else "asked neither of the paper's probes"
    identity = "whether a pair shows the same person"
    if not count:
        return f"asked only {identity}"
    return f"asked {identity} and, in separate conversations, {questions}"


def _by_model(facts: Mapping[str, str]) -> Iterator[str]:
    for fact in dict.fromkeys(facts.values()):
        models = [model for model, each in facts.items() if each == fact]
        if len(models) == len(facts):
            yield f"Each model was {fact}."
        else:
            yield f"{_listed(models)} {'were' if len(models) > 1 else 'was'} {fact}."


def _controls(readings: Mapping[str, pl.DataFrame]) -> Iterator[str]:
    asked = {
        model: tuple(
            p.name.replace("_", " ") for p in [*CONTROLS, TRANSPLANT] if p.name in each["probe"]
        )
        for model, each in readings.items()
    }
    for controls in filter(None, dict.fromkeys(asked.values())):
        models = [model for model, each in asked.items() if each == controls]
        whose = "" if len(models) == len(asked) else f" for {_listed(models)}"
        yield f"The controls{whose} were: {_listed(controls)}."


def _pairs(pairs: pl.DataFrame, config: dict[str, Any]) -> Iterator[str]:
    sizes = [
        f"{n:,} {setup}" for setup, n in pairs.group_by("setup", maintain_order=True).len().rows()
    ]
    dataset = DATASETS.get(config.get("dataset", {}).get("kind"))
    source = f" from {dataset}" if dataset else ""
    yield f"We used {pairs.height:,} pairs{source}: {_listed(sizes)}."
    strategy, embedder = pairs["strategy", "embedder"].row(0)
    if strategy in STRATEGIES:
        by = f", by {embedder}" if embedder else ""
        yield f"They were chosen {STRATEGIES[strategy]}{by}, with no image used twice."
        if ORDINARY_SETUPS[0] in pairs["setup"]:
            yield "The ordinary ones were instead drawn at random from the unflagged pairs."
    if matched := [c.removeprefix(MATCHED) for c in pairs.columns if c.startswith(MATCHED)]:
        yield f"A pair's images agreed on {_listed(matched)}."
    if balanced := config.get("pairs", {}).get("balance"):
        yield f"Every setup had the same mix of {_listed(balanced)}."
    if config.get("pairs", {}).get("exclude"):
        yield "A list of images and pairs was excluded beforehand."
    if audited := pairs["checks"].is_not_null().sum():
        flagged = pairs["flags"].is_not_null().sum()
        yield f"An automatic audit of labels and copies flagged {flagged:,} of {audited:,} pairs."


def _model(origin: dict[str, Any]) -> str:
    if not origin["checkpoint"]:
        return str(origin["model"])
    stitched = ", shown each pair as one image" if origin["layout"] == "stitched" else ""
    revision = f" at revision {origin['revision'][:12]}" if origin["revision"] else ""
    return f"{origin['model']} ({origin['checkpoint']}{revision}{stitched})"


def _listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
