"""A methods paragraph, from what the tables record of how they were made."""

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from faceprobe.analysis.answers.loading import Answers
from faceprobe.analysis.answers.readings import RATING
from faceprobe.analysis.provenance import questions_digest
from faceprobe.config.probes import Probes
from faceprobe.probes.catalogue import CONTROLS, TRANSPLANT
from faceprobe.probes.questions import read_questions
from faceprobe.probes.wording import Wording
from faceprobe.report.scored import Scored
from faceprobe.report.tables.cells import listed
from faceprobe.report.text.intervals import about_the_intervals
from faceprobe.report.text.phrases import of_conditions
from faceprobe.report.text.stimuli import about_the_pairs


def methods(scored: Scored, answers: Answers) -> str:
    readings = {
        m: answers.readings[m] for m in scored["per_pair"]["model"].unique(maintain_order=True)
    }
    provenance, config, results = scored.provenance, scored.config, scored.tables
    scoring = config["scoring"]
    sentences = [
        f"We followed Khoshnoodi and Bargal, with faceprobe {provenance['faceprobe']}.",
        *about_the_pairs(scored.pairs, config),
        f"We evaluated {listed([*dict.fromkeys(map(_model, provenance['models']))])}.",
        *(
            f"We asked {who or 'each model'} {what}."
            for what, who in _shared({m: _asked(each) for m, each in readings.items()})
        ),
        *_prompts(provenance, answers),
    ]
    sentences += _servers(provenance["models"])
    sentences += _decoding(provenance["models"], readings, config)
    for what, who in _shared({model: _graded(each) for model, each in readings.items()}):
        sentences.append(f"We ranked the pairs of {who or 'each model'} by {what}.")
    sentences += _panels(readings, results)
    if settled := sum(each["settled"].sum() for each in readings.values()):
        sentences.append(f"We settled {settled:,} answers that the rules left unclear.")
    for what, who in _shared({model: _controls(each) for model, each in readings.items()}):
        sentences.append(f"As controls, we gave {who or 'each model'} {what}.")
    sentences += _conditions(results["conditions"], list(readings), config)
    if looked := results["inside"]["model"].unique(maintain_order=True).to_list():
        sentences.append(
            f"We read identity from the mean-pooled features of each layer of {listed(looked)}, by "
            "their cosine and by ridge regression, with people held out and the layer chosen "
            "inside the folds."
        )
    if any("attribute" in each["probe"] for each in readings.values()):
        sentences.append(
            f'A verdict of "same" was coherent where at least {scoring["tau_same"] * 100:g}% '
            'of the attribute answers agreed, and one of "different" where at most '
            f"{scoring['tau_different'] * 100:g}% did."
        )
    sentences += about_the_intervals(scored)
    return " ".join(sentences)


def _prompts(provenance: dict[str, Any], answers: Answers) -> Iterator[str]:
    """Only the workflow records them, and only of the models that it asked itself."""
    origins, config = provenance["models"], provenance["config"]
    asked = [each["name"] for each in config.get("models", []) if "answers" not in each]
    if not asked or "probes" not in config:
        return
    probes = Probes.model_validate(config["probes"])
    layouts = {each["model"]: each["layout"] for each in origins}
    prompts = {
        model: Wording(probes, layout or "separate", {}).identity if model in asked else ""
        for model, layout in layouts.items()
    }
    for prompt, who in _shared(prompts):
        yield f'{f"For {who}, the" if who else "The"} prompt for a pair was "{prompt}"'
    if recorded := provenance["digests"].get("questions"):
        are_built_in = recorded == questions_digest(read_questions(Probes()), answers)
        source = "from faceprobe's model-written set" if are_built_in else "our own"
        yield f"The questions about a face were {source}."
        if probes.instruction:
            yield f'Each was followed by "{probes.instruction}"'


def _servers(origins: list[dict[str, Any]]) -> Iterator[str]:
    dated = [each for each in origins if each.get("asked_on")]
    for model in dict.fromkeys(each["model"] for each in dated):
        own = [each for each in dated if each["model"] == model]
        days = sorted({each["asked_on"] for each in own})
        when = f"from {days[0]} to {days[-1]}" if days[1:] else f"on {days[0]}"
        names = list(dict.fromkeys(filter(None, (each["served_as"] for each in own))))
        calls = f", which gave its name as {listed(names)}" if names else ""
        yield f"We asked {model} {when}, through a server{calls}."


def _decoding(
    origins: list[dict[str, Any]], readings: Mapping[str, pl.DataFrame], config: dict[str, Any]
) -> Iterator[str]:
    sampled = {}
    for entry in config.get("models", []):  # A server's own arguments can make it sample.
        if (temperature := entry.get("engine_args", {}).get("temperature", 0)) != 0:
            how = f"temperature {temperature}" if temperature else "its server's defaults"
            sampled[entry["name"]] = f"once, with {how}"
    for each in (origin for origin in origins if origin.get("sampling")):
        seeds = list(map(str, readings[each["model"]]["seed"].drop_nulls().unique().sort()))
        pooled = f"each of the seeds {listed(seeds)}, which we pooled" if seeds[1:] else "one seed"
        sampled[each["model"]] = f"with {each['sampling']}, and with {pooled}"
    for how in dict.fromkeys(sampled.values()):
        yield f"We sampled {listed([m for m, each in sampled.items() if each == how])} {how}."
    limits = {each["name"]: each.get("max_tokens") for each in config.get("models", [])}
    greedy = {}
    for each in origins:
        limit = (
            f", to at most {n:,} token{'s' * (n > 1)}" if (n := limits.get(each["model"])) else ""
        )
        is_greedy = each["checkpoint"] and each["model"] not in sampled
        greedy[each["model"]] = f"greedy{limit}" if is_greedy else ""
    for how, who in _shared(greedy):
        yield f"Decoding{f' for {who}' if who else ''} was {how}."
    if sampled or any(greedy.values()):
        yield "The generated text decided each answer."


def _graded(readings: pl.DataFrame) -> str:
    graded = readings.filter(probe="identity")["graded"].drop_nulls().first()
    if graded == RATING:
        return (
            "a rating of likeness, and took its side of the scale's midpoint as the verdict, with "
            "the midpoint itself counting half"
        )
    return f"the {graded!s} that came with each verdict" if graded else ""


def _panels(
    readings: Mapping[str, pl.DataFrame], results: Mapping[str, pl.DataFrame]
) -> Iterator[str]:
    for name, each in readings.items():
        if (count := each["observer"].drop_nulls().n_unique()) > 1:
            yield (
                f"We pooled the trials of {count:,} observers as {name}, with intervals that are "
                "clustered on observers too."
            )
    if results["error_consistency"].height:
        yield "Error consistency follows Geirhos, Meding and Wichmann (2020)."


def _shared(facts: Mapping[str, str]) -> Iterator[tuple[str, str | None]]:
    """Each fact with the models that it is true of, or with None if it is of them all."""
    for fact in filter(None, dict.fromkeys(facts.values())):
        models = [model for model, each in facts.items() if each == fact]
        yield fact, listed(models) if len(models) < len(facts) else None


def _asked(readings: pl.DataFrame) -> str:
    count = readings.filter(probe="attribute")["question"].n_unique()
    questions = f"{count} yes-or-no question{'s' * (count != 1)} about each face"
    if readings.filter(probe="identity").is_empty():
        return f"only {questions}" if count else "neither of the paper's probes"
    identity = "whether a pair shows the same person"
    if not count:
        return f"only {identity}"
    return f"{identity} and, in separate conversations, {questions}"


def _controls(readings: pl.DataFrame) -> str:
    asked = [probe for probe in [*CONTROLS, TRANSPLANT] if probe.name in readings["probe"]]
    phrases = [probe.in_methods or f"the control {probe.name.replace('_', ' ')}" for probe in asked]
    return _series(phrases)


def _conditions(rows: pl.DataFrame, models: list[str], config: dict[str, Any]) -> Iterator[str]:
    names = {m: rows.filter(model=m)["condition"].unique(maintain_order=True) for m in models}
    said = {
        m: _series(of_conditions(each, config.get("conditions", {}))) for m, each in names.items()
    }
    for what, who in _shared(said):
        yield f"We asked {who or 'each model'} again with {what}."
    if any(said.values()):
        yield (
            "Each such condition was compared with the plain answers on the same pairs, by a "
            "paired test with Holm's correction."
        )


def _series(phrases: list[str]) -> str:
    """They may hold commas themselves."""
    if len(phrases) < 3:
        return " and ".join(phrases)
    return f"{'; '.join(phrases[:-1])}; and {phrases[-1]}"


def _model(origin: dict[str, Any]) -> str:
    if not origin["checkpoint"]:
        return str(origin["model"])
    stitched = ", shown each pair as one image" if origin["layout"] == "stitched" else ""
    revision = f" at revision {origin['revision'][:12]}" if origin["revision"] else ""
    adapter, _, its_revision = (origin.get("adapter") or "").rpartition("@")
    at = f" at {its_revision[:12]}" * (its_revision != "withheld")
    adapted = f", with the adapter {adapter}{at}" * bool(adapter)
    return f"{origin['model']} ({origin['checkpoint']}{revision}{adapted}{stitched})"
