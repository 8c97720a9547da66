"""A methods paragraph, from what the tables record of how they were made."""

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from faceprobe.analysis.answers.reader import Answers
from faceprobe.analysis.answers.readings import RATING
from faceprobe.analysis.provenance import questions_digest
from faceprobe.analysis.reasons import Reason, has_reason
from faceprobe.analysis.scorecard.questions import FALSE_YES, QUESTIONS
from faceprobe.analysis.statistics.intervals import Method
from faceprobe.config.probes import Probes
from faceprobe.datasets.pair_lists import images_of
from faceprobe.pairs.summary import checks_made
from faceprobe.probes.catalogue import CONTROLS, TRANSPLANT
from faceprobe.probes.prompts import Wording
from faceprobe.probes.questions import read_questions
from faceprobe.report.scored import Scored
from faceprobe.report.tables.cells import listed
from faceprobe.report.text.phrases import (
    BENCHMARKS,
    DATASETS,
    SETUPS,
    STRATEGIES,
    of_checks,
    of_columns,
    of_conditions,
)
from faceprobe.report.text.standings import heading
from faceprobe.tables.schemas import MATCHED, ORDINARY_SETUPS

# Each method's name, and what it is used for. The last takes whatever the others leave.
INTERVAL_METHODS = {
    Method.WILSON: ("a modified Wilson interval", "proportions"),
    Method.JEFFREYS: ("Jeffreys posteriors", "d′ and c"),
    Method.DELONG: ("DeLong's variance", "AUCs and their differences"),
    Method.NEWCOMBE: ("Newcombe's method", "measures that combine proportions"),
    Method.SANDWICH: ("a sandwich variance", "regressions"),
    Method.FOLDS: ("the spread over the folds", "accuracy by folds"),
    Method.BOOTSTRAP: ("a Bayesian bootstrap", "other measures"),
}
AT_THEIR_OWN_LEVEL = ("scorecard", "familiar", "inside")  # Their intervals are not at 95%.


def methods(scored: Scored, answers: Answers) -> str:
    """Returns a methods paragraph for a paper on this study."""
    readings = {model: answers.readings[model] for model in scored.models}
    provenance, config, results = scored.provenance, scored.config, scored.tables
    scoring = config["scoring"]
    evaluated = list(dict.fromkeys(_model_in_words(origin) for origin in provenance["models"]))
    sentences = [
        f"We followed Khoshnoodi and Bargal, with faceprobe {provenance['faceprobe']}.",
        *_about_the_pairs(scored.pairs, config),
        f"We evaluated {listed(evaluated)}.",
    ]
    for what, who in _group_by_phrase({model: _asked(rows) for model, rows in readings.items()}):
        sentences.append(f"We asked {who or 'each model'} {what}.")
    sentences += _prompts(provenance, answers)
    sentences += _servers(provenance["models"])
    sentences += _decoding(provenance["models"], readings, config)
    for what, who in _group_by_phrase({model: _graded(rows) for model, rows in readings.items()}):
        sentences.append(f"We ranked the pairs of {who or 'each model'} by {what}.")
    sentences += _panels(readings, results)
    if settled := sum(rows["settled"].sum() for rows in readings.values()):
        sentences.append(f"We settled {settled:,} answers that the rules left unclear.")
    for what, who in _group_by_phrase({model: _controls(rows) for model, rows in readings.items()}):
        sentences.append(f"As controls, we gave {who or 'each model'} {what}.")
    sentences += _conditions(results["conditions"], list(readings), config)
    if looked := results["inside"]["model"].unique(maintain_order=True).to_list():
        sentences.append(
            f"We read identity from the mean-pooled features of each layer of {listed(looked)}, by "
            "their cosine and by ridge regression, with people held out and the layer chosen "
            "inside the folds."
        )
    if any("attribute" in rows["probe"] for rows in readings.values()):
        sentences.append(
            f'A verdict of "same" was coherent where at least {scoring["tau_same"] * 100:g}% '
            'of the attribute answers agreed, and one of "different" where at most '
            f"{scoring['tau_different'] * 100:g}% did."
        )
    sentences += _about_the_intervals(scored)
    return " ".join(sentences)


def _prompts(provenance: dict[str, Any], answers: Answers) -> Iterator[str]:
    """Yields the sentences on the prompts, which are recorded only for models that we asked."""
    origins, config = provenance["models"], provenance["config"]
    asked = [entry["name"] for entry in config.get("models", []) if "answers" not in entry]
    if not asked or "probes" not in config:
        return
    probes = Probes.model_validate(config["probes"])
    layouts = {entry["model"]: entry["layout"] for entry in origins}
    prompts = {
        model: Wording(probes, layout or "separate", {}).identity if model in asked else ""
        for model, layout in layouts.items()
    }
    for prompt, who in _group_by_phrase(prompts):
        opening = f"For {who}, the" if who else "The"
        yield f'{opening} prompt for a pair was "{prompt}"'
    if recorded := provenance["digests"].get("questions"):
        are_built_in = recorded == questions_digest(read_questions(Probes()), answers)
        source = "from faceprobe's model-written set" if are_built_in else "our own"
        yield f"The questions about a face were {source}."
        if probes.instruction:
            yield f'Each was followed by "{probes.instruction}"'


def _servers(origins: list[dict[str, Any]]) -> Iterator[str]:
    """Yields for each model behind a server when it was asked, and what name the server gave."""
    dated = [origin for origin in origins if origin.get("asked_on")]
    for model in dict.fromkeys(origin["model"] for origin in dated):
        sessions = [origin for origin in dated if origin["model"] == model]
        days = sorted({origin["asked_on"] for origin in sessions})
        when = f"from {days[0]} to {days[-1]}" if len(days) > 1 else f"on {days[0]}"
        names = list(
            dict.fromkeys(origin["served_as"] for origin in sessions if origin["served_as"])
        )
        calls = f", which gave its name as {listed(names)}" if names else ""
        yield f"We asked {model} {when}, through a server{calls}."


def _decoding(
    origins: list[dict[str, Any]], readings: Mapping[str, pl.DataFrame], config: dict[str, Any]
) -> Iterator[str]:
    """Yields the sentences on which models were sampled, and which were decoded greedily."""
    sampled = _sampled_models(origins, readings, config)
    for how in dict.fromkeys(sampled.values()):
        models = [model for model in sampled if sampled[model] == how]
        yield f"We sampled {listed(models)} {how}."

    token_limits = {entry["name"]: entry.get("max_tokens") for entry in config.get("models", [])}
    greedy = {}
    for origin in origins:
        model = origin["model"]
        if not origin["checkpoint"] or model in sampled:
            greedy[model] = ""
        elif limit := token_limits.get(model):
            greedy[model] = f"greedy, to at most {limit:,} {'tokens' if limit > 1 else 'token'}"
        else:
            greedy[model] = "greedy"
    for how, who in _group_by_phrase(greedy):
        yield f"Decoding for {who} was {how}." if who else f"Decoding was {how}."
    if sampled or any(greedy.values()):
        yield "The generated text decided each answer."


def _sampled_models(
    origins: list[dict[str, Any]], readings: Mapping[str, pl.DataFrame], config: dict[str, Any]
) -> dict[str, str]:
    """Maps each model that was sampled to a phrase that says how."""
    sampled = {}
    for entry in config.get("models", []):  # A server's own arguments can make it sample.
        temperature = entry.get("engine_args", {}).get("temperature", 0)
        if temperature != 0:
            how = f"temperature {temperature}" if temperature else "its server's defaults"
            sampled[entry["name"]] = f"once, with {how}"
    for origin in origins:
        if not origin.get("sampling"):
            continue
        seeds = list(map(str, readings[origin["model"]]["seed"].drop_nulls().unique().sort()))
        pooled = (
            f"each of the seeds {listed(seeds)}, which we pooled" if len(seeds) > 1 else "one seed"
        )
        sampled[origin["model"]] = f"with {origin['sampling']}, and with {pooled}"
    return sampled


def _graded(readings: pl.DataFrame) -> str:
    """Names the rating or confidence that came with a model's verdicts, if it gave any."""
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
    """Yields the sentences on panels of observers, and on their error consistency."""
    for name, rows in readings.items():
        count = rows["observer"].drop_nulls().n_unique()
        if count > 1:
            yield (
                f"We pooled the trials of {count:,} observers as {name}, with intervals that are "
                "clustered on observers too."
            )
    if results["error_consistency"].height:
        yield "Error consistency follows Geirhos, Meding and Wichmann (2020)."


def _group_by_phrase(facts: Mapping[str, str]) -> Iterator[tuple[str, str | None]]:
    """Groups the models by their phrase in `facts`, and skips those with an empty one.

    Each phrase is yielded with its models listed in words, or with None if all models share it.
    """
    for fact in dict.fromkeys(facts.values()):
        if not fact:
            continue
        models = [model for model, phrase in facts.items() if phrase == fact]
        yield fact, listed(models) if len(models) < len(facts) else None


def _asked(readings: pl.DataFrame) -> str:
    """Says which of the paper's two probes a model was asked."""
    count = readings.filter(probe="attribute")["question"].n_unique()
    noun = "question" if count == 1 else "questions"
    questions = f"{count} yes-or-no {noun} about each face"
    if readings.filter(probe="identity").is_empty():
        return f"only {questions}" if count else "neither of the paper's probes"
    identity = "whether a pair shows the same person"
    if not count:
        return f"only {identity}"
    return f"{identity} and, in separate conversations, {questions}"


def _controls(readings: pl.DataFrame) -> str:
    names = set(readings["probe"].unique())
    asked = [probe for probe in [*CONTROLS, TRANSPLANT] if probe.name in names]
    phrases = [probe.in_methods or f"the control {probe.name.replace('_', ' ')}" for probe in asked]
    return _with_semicolons(phrases)


def _conditions(rows: pl.DataFrame, models: list[str], config: dict[str, Any]) -> Iterator[str]:
    """Yields the sentences on the conditions that each model was asked under."""
    said = {}
    for model in models:
        names = rows.filter(model=model)["condition"].unique(maintain_order=True)
        said[model] = _with_semicolons(of_conditions(names, config.get("conditions", {})))
    for what, who in _group_by_phrase(said):
        yield f"We asked {who or 'each model'} again with {what}."
    if any(said.values()):
        yield (
            "Each such condition was compared with the plain answers on the same pairs, by a "
            "paired test with Holm's correction."
        )


def _with_semicolons(phrases: list[str]) -> str:
    """Lists phrases with semicolons between them, since a phrase may hold commas."""
    if len(phrases) < 3:
        return " and ".join(phrases)
    return f"{'; '.join(phrases[:-1])}; and {phrases[-1]}"


def _model_in_words(origin: dict[str, Any]) -> str:
    """Names a model with its checkpoint, revision, adapter and layout, where they are recorded."""
    if not origin["checkpoint"]:
        return str(origin["model"])
    stitched = ", shown each pair as one image" if origin["layout"] == "stitched" else ""
    revision = f" at revision {origin['revision'][:12]}" if origin["revision"] else ""
    adapter, _, adapter_revision = (origin.get("adapter") or "").rpartition("@")
    at = "" if adapter_revision == "withheld" else f" at {adapter_revision[:12]}"
    adapted = f", with the adapter {adapter}{at}" if adapter else ""
    return f"{origin['model']} ({origin['checkpoint']}{revision}{adapted}{stitched})"


def _about_the_pairs(pairs: pl.DataFrame, config: dict[str, Any]) -> Iterator[str]:
    """Yields the sentences on where the pairs came from, and how they were chosen and checked."""
    sizes = [
        f"{count:,} {SETUPS.get(setup) or f'in the set {setup}'}"
        for setup, count in pairs.group_by("setup", maintain_order=True).len().rows()
    ]
    settings = config.get("pairs", {})
    dataset_settings = config.get("dataset", {})
    usual_name = BENCHMARKS.get(settings.get("format")) or DATASETS.get(
        dataset_settings.get("kind")
    )
    dataset = dataset_settings.get("name") or usual_name
    source = f" from {dataset}" if dataset else ""
    yield f"We used {pairs.height:,} pairs{source}: {listed(sizes)}."
    images = images_of(pairs)
    identities = images["identity"]
    people = "" if identities.has_nulls() else f" of {identities.n_unique():,} people"
    yield f"They show {images['image'].n_unique():,} images{people}."
    strategy, embedder = pairs["strategy", "embedder"].row(0)
    if strategy not in STRATEGIES and embedder:
        yield f"Their cosine similarity was measured by {embedder}."
    if strategy in STRATEGIES:
        by = f", by {embedder}" if embedder else ""
        yield f"The pairs were chosen {STRATEGIES[strategy]}{by}, with no image used twice."
        yield from _ordinary(pairs)
        is_drawn = strategy in ("published", "band") or pairs["setup"].is_in(ORDINARY_SETUPS).any()
        if is_drawn and "seed" in settings:
            yield f"The random draws had the seed {settings['seed']}."
    matched = [name.removeprefix(MATCHED) for name in pairs.columns if name.startswith(MATCHED)]
    if matched:
        yield f"A pair's images agreed on their labels for {of_columns(matched)}."
    if balanced := settings.get("balance"):
        yield f"Every setup had the same mix of {of_columns(balanced)}."
    if settings.get("exclude"):
        yield "A list of images, pairs or people was excluded beforehand."
    if checked := checks_made(pairs):
        yield from _audit(pairs, checked)
    if "misfit" not in checked:
        yield "The identity labels were not checked."


def _audit(pairs: pl.DataFrame, checked: dict[str, int]) -> Iterator[str]:
    """Yields the sentences on the audit. `checked` counts the pairs that each check covered."""
    for count in dict.fromkeys(checked.values()):
        checks = of_checks(name for name in checked if checked[name] == count)
        which = "every pair" if count == pairs.height else f"{count:,} of the pairs"
        yield f"An automatic audit checked {which} for {checks}."
    if flagged := pairs["flags"].count():
        yield f"It flagged {flagged:,}, and we kept those in the analysis."
    else:
        yield "It flagged none."


def _ordinary(pairs: pl.DataFrame) -> Iterator[str]:
    """Yields the sentences on how the ordinary pairs were drawn."""
    same, different = (pairs.filter(setup=name) for name in ORDINARY_SETUPS)
    if same.height:
        yield "The ordinary ones were instead drawn at random from the unflagged pairs."
    if same.height and set(same["image_a"]) == set(different["image_a"]):
        yield (
            "They came in quartets of two people, so that each of their images was once in a pair "
            "of one person and once in a pair of two."
        )
        if same["checks"].str.contains("copy").fill_null(False).all():  # The images were at hand.
            yield "A quartet's people were matched on the colour of their faces."


def _about_the_intervals(scored: Scored) -> Iterator[str]:
    """Yields the sentences on the intervals, from the method that each estimate records."""
    d_primes = scored["metrics"].filter(metric="d_prime").drop_nulls("value")
    if d_primes.height:
        yield "We computed d′ and c with the log-linear correction."
    if d_primes.filter(has_reason(Reason.MEAN_OF_OBSERVERS)).height:
        yield "A panel's d′ is the mean of its observers' own."
    used = {
        method
        for name, table in scored.tables.items()
        if "interval_method" in table and name not in AT_THEIR_OWN_LEVEL
        for method in table["interval_method"].unique()
    }
    parts = [
        f"{name} for {use}" for method, (name, use) in INTERVAL_METHODS.items() if method in used
    ]
    if parts:
        yield f"The 95% intervals allow for people who recur. They rest on {'; on '.join(parts)}."
    yield from _scorecard_intervals(scored["scorecard"])


def _scorecard_intervals(scorecard: pl.DataFrame) -> Iterator[str]:
    parts = []
    for method, (name, _) in INTERVAL_METHODS.items():
        names = scorecard.filter(interval_method=method.value)["question"]
        if questions := [
            heading(question.name) for question in QUESTIONS if question.name in names
        ]:
            parts.append(f"{name} for {listed(questions)}")
    if parts:
        yield (
            f"The scorecard's intervals rest on {'; on '.join(parts)}. They are widened by "
            "Bonferroni's rule, so that a model's chance of any false yes is at most "
            f"{FALSE_YES:.0%}."
        )
    if scorecard["span_low"].count():
        yield "They also hold the least and the most favourable imputation of the missing answers."
    if scorecard.filter(has_reason(Reason.AGREEMENT_CUT)).drop_nulls("value").height:
        yield 'Without odds, the gap cut the agreement at the verdicts\' own rate of "same".'
