"""A methods paragraph, from what the tables record of how they were made."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from faceprobe.base.schemas import MATCHED, PAPERS_PROBES

DATASETS = {"celebamask-hq": "CelebAMask-HQ", "orl": "the ORL Database of Faces"}
STRATEGIES = {
    "published": "at random around the paper's mean cosine similarity for each setup",
    "extremes": "at the extremes of cosine similarity",
    "verified": "at the extremes of cosine similarity among those that passed an audit",
    "band": "at random from a range of cosine similarity for each setup",
}


def methods(
    pairs: pl.DataFrame, readings: pl.DataFrame, questions: int, provenance: dict[str, Any]
) -> str:
    config = provenance["config"]
    scoring = config["scoring"]
    sentences = [
        f"We followed Khoshnoodi and Bargal, with faceprobe {provenance['faceprobe']}.",
        *_pairs(pairs, config),
        f"We evaluated {_listed([*dict.fromkeys(map(_model, provenance['models']))])}.",
        "Each model was asked whether a pair shows the same person and, in separate conversations, "
        f"{questions} yes-or-no questions about each face.",
    ]
    if all(model["checkpoint"] for model in provenance["models"]):
        sentences.append("Decoding was greedy, and the generated text decided each answer.")
    probes = [p.replace("_", " ") for p in readings["probe"].unique(maintain_order=True)]
    if controls := [probe for probe in probes if probe not in PAPERS_PROBES]:
        sentences.append(f"The controls were: {_listed(controls)}.")
    sentences += [
        f"Coherence used thresholds of {scoring['tau_same']:g} and {scoring['tau_different']:g}, "
        "and d′ and c the log-linear correction.",
        "Intervals are 95%: modified Wilson for proportions, from Jeffreys posteriors for d′ and "
        "c, and from a Bayesian bootstrap otherwise, allowing for people who recur across pairs.",
    ]
    return " ".join(sentences)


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


def _listed(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
