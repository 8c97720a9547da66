"""The reader of tables of answers. It works part by part, and keeps only their readings."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256

import polars as pl

from faceprobe.analysis.answers.imported import Importer
from faceprobe.analysis.answers.readings import (
    ManualOverrides,
    compact_readings,
    count_unclear,
    text_tables,
)
from faceprobe.core.digests import digest
from faceprobe.core.errors import UserError
from faceprobe.datasets.pair_lists import images_of
from faceprobe.probes.catalogue import ATTRIBUTE, PROBES, REASONING, names_about
from faceprobe.probes.prompts import UNEDITED
from faceprobe.probes.readings import with_readings
from faceprobe.tables.columns import TEXT
from faceprobe.tables.reader import Source
from faceprobe.tables.schemas import ANSWERS, ORIGIN, PLAIN, TRIAL

KEY = [name for name in ANSWERS.key if name not in ("model", "condition")]
READ = [*KEY, "condition", "text", "finish_reason", "p_yes", "log_odds", "yes_no_mass", "tied"]
READ += ["rating_scale", "mean_rating", "with_confidence", "confidence", "confidence_level"]
DEFAULT_IMPORTER = Importer()
ANSWER_TABLES = ["read", "lengths", "origins", "digests", "aside", "cases", "used"]
Readings = dict[tuple[str, ...], pl.DataFrame]  # The key is a model and a condition, if any.

PROBE = pl.col("probe").cast(TEXT)
ITEM = pl.col("item").cast(TEXT)
QUESTION = pl.col("question")
ABOUT_A_PAIR = PROBE.is_in(names_about("pair"))
ABOUT_AN_IMAGE = PROBE.is_in(names_about("image", "blank", "edit"))


@dataclass(frozen=True)
class Answers:
    """The readings of all models' answers, with what is known of where they came from."""

    readings: dict[str, pl.DataFrame]  # The baseline answers that are scored, by model.
    conditioned: dict[tuple[str, str], pl.DataFrame]  # The others, by model and condition.
    origins: pl.DataFrame  # What gave each model's answers.
    unscored: int  # How many answers are about other pairs, images or probes.
    texts: dict[str, pl.DataFrame]  # The tables `unclear` and `settled`.
    overrides: ManualOverrides  # It knows which of its rows were used.
    # A digest of what each model said. A file's format, its order and the parser do not enter.
    digests: dict[str, str]

    def as_tables(self) -> dict[str, pl.DataFrame]:
        """Returns tables from which `joined_answers` restores these without parsing any text.

        The answers must have been read with their texts.
        """
        baseline = {(model, ""): readings for model, readings in self.readings.items()}
        readings = baseline | self.conditioned
        stacked = pl.concat(readings.values())
        lengths = [(*key, table.height) for key, table in readings.items()]
        return {
            "read": stacked.drop("text"),
            "said": stacked.select("text"),
            "lengths": pl.DataFrame(lengths, ["model", "condition", "rows"], orient="row"),
            "origins": self.origins,
            "digests": pl.DataFrame([*self.digests.items()], ["name", "digest"], orient="row"),
            "aside": pl.DataFrame({"count": [self.unscored]}),
            "cases": pl.concat(self.texts.values()),
            "used": pl.DataFrame({"text": sorted(self.overrides.used)}, {"text": TEXT}),
        }


def joined_answers(parts: Sequence[Mapping[str, pl.DataFrame]], readings: Source | None) -> Answers:
    """Returns what `read_answers` gives for several sources, from `Answers.as_tables` of each.

    A part needs the ANSWER_TABLES. If it has `said` too, each reading gets its text. `readings` is
    the user's table of overrides for unclear answers.
    """
    tables: Readings = {}
    for part in parts:
        stacked = part["read"].hstack(part["said"]) if "said" in part else part["read"]
        for model, condition, rows in part["lengths"].rows():
            tables[model, condition], stacked = stacked[:rows], stacked[rows:]
    baseline, conditioned = _split_by_condition(tables)
    overrides = ManualOverrides(readings)
    overrides.used = {text for part in parts for text in part["used"]["text"]}
    return Answers(
        readings=baseline,
        conditioned=conditioned,
        origins=pl.concat(part["origins"] for part in parts),
        unscored=sum(part["aside"].item() for part in parts),
        texts=text_tables([part["cases"] for part in parts]),
        overrides=overrides,
        digests=dict(row for part in parts for row in part["digests"].rows()),
    )


def read_answers(
    sources: Sequence[Source],
    pairs: pl.DataFrame,
    readings: Source | None = None,
    texts: bool = False,
    importer: Importer = DEFAULT_IMPORTER,
) -> Answers:
    """Reads each answer about these pairs as yes, no, a refusal or unclear.

    `readings` is the user's table of overrides for unclear answers. With `texts`, each answer's
    text is kept beside its reading.
    """
    if not sources:
        raise UserError("There is no table of answers to read. Give at least one.")
    wanted = is_scored(pairs)
    overrides = ManualOverrides(readings)
    parts: dict[tuple[str, ...], list[pl.DataFrame]] = {}
    origins, unclear_cases = [], []
    unscored = 0
    for source in sources:
        scored_in_source = 0
        for batch in importer.batches(source, pairs, skip=["prompt"]):
            _check_answers(batch, str(source))
            by_origin = batch.group_by("model", *ORIGIN, plain=PLAIN, maintain_order=True)
            origins.append(by_origin.len("answers"))
            for key, part in batch.partition_by("model", "condition", as_dict=True).items():
                rows = overrides.apply(with_readings(part.select(READ).filter(wanted)))
                unclear_cases.append(count_unclear(rows.filter(pl.col("probe") != REASONING.name)))
                compact = compact_readings(rows)
                if texts:
                    compact = compact.hstack([rows["text"]])
                parts.setdefault(key, []).append(compact)
                scored_in_source += rows.height
                unscored += part.height - rows.height
        if not scored_in_source:
            raise _unrelated_error(pairs, batch, str(source))

    joined = {key: _joined(key[0], tables) for key, tables in parts.items()}
    baseline, conditioned = _split_by_condition(_with_turns(joined))
    _require_baseline(baseline, conditioned)
    return Answers(
        readings=baseline,
        conditioned=conditioned,
        origins=_summed_origins(pl.concat(origins)),
        unscored=unscored,
        texts=text_tables(unclear_cases),
        overrides=overrides,
        digests={name: _digest(table) for name, table in by_name(baseline, conditioned).items()},
    )


def is_scored(pairs: pl.DataFrame) -> pl.Expr:
    """Selects the answers to a known probe and variant that are about these pairs or images."""
    about_these = (
        (PROBE.is_in(names_about("pair", "edit")) & ITEM.is_in(pairs["pair_id"].implode()))
        | (PROBE.is_in(names_about("image")) & ITEM.is_in(images_of(pairs)["image"].implode()))
        | PROBE.is_in(names_about("blank"))
    )
    has_variants = PROBE.is_in([name for name, probe in PROBES.items() if probe.variants])
    is_unedited = ~PLAIN & (ATTRIBUTE.name == PROBE) & pl.col("variant").eq_missing(UNEDITED)
    variant_fits = has_variants | is_unedited | pl.col("variant").is_null()
    condition_fits = ~PLAIN | (REASONING.name != PROBE)  # Only a condition asks for reasoning.
    return about_these & condition_fits & variant_fits


def _check_answers(answers: pl.DataFrame, source: str) -> None:
    """Refuses an answer whose `question` does not fit its probe, or whose `p_yes` is impossible."""
    for wrong, fix in (
        (ABOUT_A_PAIR & QUESTION.is_not_null(), "Leave `question` empty for a pair."),
        (ABOUT_AN_IMAGE & QUESTION.is_null(), "Put the question's id in `question`."),
        (~pl.col("p_yes").fill_nan(None).is_between(0, 1), "Its `p_yes` must be from 0 to 1."),
    ):
        if (amiss := answers.filter(wrong)).height:
            model, probe, item = amiss["model", "probe", "item"].row(0)
            raise UserError(f"{source}: the {probe} answer of {model} on {item} is amiss. {fix}")


def _unrelated_error(pairs: pl.DataFrame, answers: pl.DataFrame, source: str) -> UserError:
    probe, item = answers.select("probe", "item").row(0)
    pair_id, image = pairs.select("pair_id", "image_a").row(0)
    return UserError(
        f"No answer in {source} is about these pairs. One has probe {probe!r} and "
        f"item {item!r}; expected identity with a pair_id such as {pair_id!r}, or attribute "
        f"with an image such as {image!r}, and an empty `variant`."
    )


def _split_by_condition(
    readings: Readings,
) -> tuple[dict[str, pl.DataFrame], dict[tuple[str, str], pl.DataFrame]]:
    """Returns the baseline readings by model, and the others by model and condition."""
    baseline, conditioned = {}, {}
    for (model, condition), table in readings.items():
        if condition:
            conditioned[model, condition] = table
        else:
            baseline[model] = table
    return baseline, conditioned


def by_name(
    baseline: Mapping[str, pl.DataFrame], conditioned: Mapping[tuple[str, str], pl.DataFrame]
) -> dict[str, pl.DataFrame]:
    """Returns all readings in one mapping, as "MODEL" or as "MODEL under CONDITION"."""
    return {**baseline, **{" under ".join(key): table for key, table in conditioned.items()}}


def observers_by_their_answers(readings: Iterable[pl.DataFrame]) -> list[str]:
    """Returns the observers in the order of a digest of their answers, whatever their names."""
    trials = pl.concat(table.drop_nulls("observer") for table in readings)
    columns = [name for name in [*KEY, "checksum"] if name != "observer"]
    answer = pl.concat_str(pl.col(columns).cast(TEXT).fill_null(""), separator="\t")
    answers = trials.select(pl.col("observer").cast(TEXT), answer).group_by("observer").all()
    digests = {name: digest(sorted(lines)) for name, lines in answers.rows()}
    return sorted(digests, key=lambda name: (digests[name], name))


def _with_turns(readings: Readings) -> Readings:
    """Adds each observer's `turn` in a bootstrap, so that no interval depends on their names."""
    turns = {}
    for model in {model for model, _ in readings}:
        tables = [table for (responder, _), table in readings.items() if responder == model]
        order = pl.Enum(observers_by_their_answers(tables))
        turns[model] = pl.col("observer").cast(TEXT).cast(order).to_physical().cast(pl.UInt32)
    return {key: table.with_columns(turn=turns[key[0]]) for key, table in readings.items()}


def _summed_origins(origins: pl.DataFrame) -> pl.DataFrame:
    """Returns one row for each model and origin, with its total count of answers.

    A model's layout is that of its baseline answers, whatever a condition's is.
    """
    usual = pl.col("layout").filter("plain").first().over("model")
    origins = origins.with_columns(layout=pl.when("plain").then("layout").otherwise(usual))
    return origins.group_by("model", *ORIGIN, maintain_order=True).agg(pl.col("answers").sum())


def _require_baseline(models: Collection[str], conditioned: Iterable[tuple[str, str]]) -> None:
    for model, name in conditioned:
        if model not in models:
            raise UserError(
                f"{model} has answers under the condition {name!r}, and no plain ones to compare "
                "them with. Leave `condition` empty for those. If that column only says what kind "
                "of pair each is, give the file's entry `columns: {condition: null}`."
            )


def _joined(model: str, parts: list[pl.DataFrame]) -> pl.DataFrame:
    """Stacks the parts of a model's readings. Refuses mixed forms of verdict, and duplicates."""
    readings = pl.concat(parts)
    if readings.filter(probe="identity")["graded"].n_unique() > 1:
        raise UserError(
            f"Only some verdicts of {model} come with a rating or a confidence, so they cannot be "
            "ranked together. Give the others another model's name, or a `condition`."
        )
    if len(parts) > 1 and (twice := readings.filter(pl.struct(KEY).is_duplicated())).height:
        raise UserError(
            f"Two of the --answers files, or two rows of one, hold the answer of {model} on "
            f"{twice['item'][0]}. Leave one out, or give its model another name."
        )
    return readings


def _digest(readings: pl.DataFrame) -> str:
    """Returns a digest of the answers to each request, whatever the order of the rows."""
    key = [name for name in KEY if name not in TRIAL or readings[name].count()]
    rows = readings.select(pl.col(key).cast(TEXT), "checksum").sort(key)
    return sha256(rows.write_csv().encode()).hexdigest()
