"""Reading tables of answers part by part, so that only their readings are ever all held."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256

import polars as pl

from faceprobe.analysis.answers.coverage import check_answers, scored, unrelated
from faceprobe.analysis.answers.imported import Importer
from faceprobe.analysis.answers.readings import read_out
from faceprobe.analysis.answers.settling import Settling, open_cases, text_tables
from faceprobe.core.digests import digest
from faceprobe.core.errors import UserError
from faceprobe.probes.catalogue import REASONING
from faceprobe.probes.reading import with_readings
from faceprobe.tables.columns import TEXT
from faceprobe.tables.reader import Source
from faceprobe.tables.schemas import ANSWERS, ORIGIN, PLAIN, TRIAL

KEY = [name for name in ANSWERS.key if name not in ("model", "condition")]
READ = [*KEY, "condition", "text", "finish_reason", "p_yes", "log_odds", "yes_no_mass", "tied"]
READ += ["rating_scale", "mean_rating", "with_confidence", "confidence", "confidence_level"]
AS_THEY_ARE = Importer()


@dataclass(frozen=True)
class Answers:
    readings: dict[str, pl.DataFrame]  # By model, of the plain answers that are scored.
    conditioned: dict[tuple[str, str], pl.DataFrame]  # The others, by model and condition.
    origins: pl.DataFrame  # What gave each model's answers.
    aside: int  # The count of the others.
    texts: dict[str, pl.DataFrame]  # The tables `unclear` and `settled`.
    settling: Settling  # It knows which of its rows were used.
    # By model, of what it said. A file's format, its order and the parser do not enter.
    digests: dict[str, str]

    def as_tables(self) -> dict[str, pl.DataFrame]:
        """For `joined_answers`, which spares a later step the reading of every text."""
        parts = {(model, ""): each for model, each in self.readings.items()} | self.conditioned
        return {
            "read": pl.concat(
                each.with_columns(model=pl.lit(model), condition=pl.lit(condition))
                for (model, condition), each in parts.items()
            ),
            "origins": self.origins,
            "digests": pl.DataFrame([*self.digests.items()], ["name", "digest"], orient="row"),
            "aside": pl.DataFrame({"count": [self.aside]}),
            "cases": pl.concat(self.texts.values()),
            "used": pl.DataFrame({"text": sorted(self.settling.used)}, {"text": TEXT}),
        }


def joined_answers(parts: Sequence[Mapping[str, pl.DataFrame]], readings: Source | None) -> Answers:
    """As `read_answers` would give them, from each source's `as_tables`."""
    read = {
        key: each
        for part in parts
        for key, each in part["read"]
        .partition_by("model", "condition", as_dict=True, include_key=False)
        .items()
    }
    settling = Settling(readings)
    settling.used = {text for part in parts for text in part["used"]["text"]}
    return Answers(
        {model: each for (model, condition), each in read.items() if not condition},
        {(model, condition): each for (model, condition), each in read.items() if condition},
        pl.concat(part["origins"] for part in parts),
        sum(part["aside"].item() for part in parts),
        text_tables([part["cases"] for part in parts]),
        settling,
        dict(row for part in parts for row in part["digests"].rows()),
    )


def read_answers(
    sources: Sequence[Source],
    pairs: pl.DataFrame,
    readings: Source | None = None,
    texts: bool = False,
    importer: Importer = AS_THEY_ARE,
) -> Answers:
    """`readings` is the user's word on unclear answers."""
    if not sources:
        raise UserError("There is no table of answers to read. Give at least one.")
    parts: dict[tuple[str, ...], list[pl.DataFrame]] = {}
    origins, aside, wanted = [], 0, scored(pairs)
    settling, cases = Settling(readings), []
    for source in sources:
        used = 0
        for batch in importer.batches(source, pairs, skip=["prompt"]):
            check_answers(batch, str(source))
            alike = batch.group_by("model", *ORIGIN, plain=PLAIN, maintain_order=True)
            origins.append(alike.len("answers"))
            for key, part in batch.partition_by("model", "condition", as_dict=True).items():
                rows = settling.applied(with_readings(part.select(READ).filter(wanted)))
                cases.append(open_cases(rows.filter(pl.col("probe") != REASONING.name)))
                found = read_out(rows).hstack([rows["text"]] if texts else [])
                parts.setdefault(key, []).append(found)
                used, aside = used + rows.height, aside + part.height - rows.height
        if not used:
            raise unrelated(pairs, batch, str(source))
    joined = {key: _joined(key[0], each) for key, each in parts.items()}
    joined = _with_turns(joined)
    plain = {model: each for (model, name), each in joined.items() if not name}
    conditioned = {(model, name): each for (model, name), each in joined.items() if name}
    _require_plain(plain, conditioned)
    digests = {name: _digest(each) for name, each in by_name(plain, conditioned).items()}
    origin, texts_left = _summed(pl.concat(origins)), text_tables(cases)
    return Answers(plain, conditioned, origin, aside, texts_left, settling, digests)


def by_name(
    plain: Mapping[str, pl.DataFrame], conditioned: Mapping[tuple[str, str], pl.DataFrame]
) -> dict[str, pl.DataFrame]:
    return {**plain, **{" under ".join(key): each for key, each in conditioned.items()}}


def observers_by_their_answers(readings: Iterable[pl.DataFrame]) -> list[str]:
    """Returns the observers in the order of a digest of their answers, whatever their names."""
    trials = pl.concat(each.drop_nulls("observer") for each in readings)
    columns = [name for name in [*KEY, "checksum"] if name != "observer"]
    answer = pl.concat_str(pl.col(columns).cast(TEXT).fill_null(""), separator="\t")
    answers = trials.select(pl.col("observer").cast(TEXT), answer).group_by("observer").all()
    digests = {name: digest(sorted(given)) for name, given in answers.rows()}
    return sorted(digests, key=lambda name: (digests[name], name))


def _with_turns(
    readings: Mapping[tuple[str, ...], pl.DataFrame],
) -> dict[tuple[str, ...], pl.DataFrame]:
    """Adds each observer's `turn` in a bootstrap, so that no interval depends on their names."""
    turns = {}
    for model in {model for model, _ in readings}:
        own = (each for key, each in readings.items() if key[0] == model)
        order = pl.Enum(observers_by_their_answers(own))
        turns[model] = pl.col("observer").cast(TEXT).cast(order).to_physical().cast(pl.UInt32)
    return {key: each.with_columns(turn=turns[key[0]]) for key, each in readings.items()}


def _summed(origins: pl.DataFrame) -> pl.DataFrame:
    """A model's layout is that of its plain answers, whatever a condition's is."""
    usual = pl.col("layout").filter("plain").first().over("model")
    origins = origins.with_columns(layout=pl.when("plain").then("layout").otherwise(usual))
    return origins.group_by("model", *ORIGIN, maintain_order=True).agg(pl.col("answers").sum())


def _require_plain(models: Collection[str], conditioned: Iterable[tuple[str, str]]) -> None:
    for model, name in conditioned:
        if model not in models:
            raise UserError(
                f"{model} has answers under the condition {name!r}, and no plain ones to compare "
                "them with. Leave `condition` empty for those. If that column only says what kind "
                "of pair each is, give the file's entry `columns: {condition: null}`."
            )


def _joined(model: str, parts: list[pl.DataFrame]) -> pl.DataFrame:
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
    key = [name for name in KEY if name not in TRIAL or readings[name].count()]
    rows = readings.select(pl.col(key).cast(TEXT), "checksum").sort(key)
    return sha256(rows.write_csv().encode()).hexdigest()
