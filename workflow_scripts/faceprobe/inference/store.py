"""The answer store, with a folder of chunks for each checkpoint, and the lookup of its answers."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from faceprobe.config.models import Model
from faceprobe.core.conversations import Conversation
from faceprobe.core.files import read_json, write_json
from faceprobe.inference.checkpoints import Checkpoint
from faceprobe.inference.engine import OPEN
from faceprobe.inference.keys import answer_key, model_key, with_thinking_tokens
from faceprobe.inference.pictures import EditedImageDigests, Pictures
from faceprobe.tables.chunks import Chunks
from faceprobe.tables.columns import COUNT, FLAG, NUMBER, TEXT
from faceprobe.tables.schemas import FAILED

CHUNK: dict[str, pl.DataType] = {
    "key": TEXT,
    "text": TEXT,
    "finish_reason": TEXT,
    "tokens": pl.List(TEXT),
    "log_yes": pl.List(NUMBER),
    "log_no": pl.List(NUMBER),
    "prompt": TEXT,
    "prompt_tokens": COUNT,
    "cached_tokens": COUNT,
    "tied": pl.List(FLAG),
    "log_digits": pl.List(pl.List(NUMBER)),
    "served_as": TEXT,
    "packages": TEXT,
    "device": TEXT,
    "self_test": TEXT,
    "self_test_tolerance": NUMBER,
}


class AnswerChunks(Chunks):
    """The stored answers of one checkpoint, with the records of the jobs that gave them."""

    def __init__(self, root: Path, checkpoint: str) -> None:
        super().__init__(root / Path(checkpoint).name, CHUNK)
        # The keys of requests that a server failed on. An answer to one overrules that.
        self.failed = Chunks(self.folder / "failed", {"key": TEXT})
        self.opened = time.time_ns()

    def note_job(self, model_key: str, record: dict[str, Any]) -> None:
        """Writes this job's record, or brings it up to date."""
        write_json(self.folder / "jobs" / f"{self.opened:020}-{model_key[:16]}.json", record)

    def last_job(self, model_key: str) -> dict[str, Any] | None:
        """Returns the newest readable record of a job with this model."""
        for path in sorted(self.folder.glob(f"jobs/*-{model_key[:16]}.json"), reverse=True):
            if record := read_json(path):
                return record
        return None


class Lookup:
    """Finds one model's answers to requests in the store. It needs no engine and no weights."""

    def __init__(
        self,
        model: Model,
        checkpoint: Checkpoint,
        pins: Mapping[str, str],
        store: Path,
        image_root: Path,
        known: EditedImageDigests | None = None,
    ) -> None:
        self.model, self.checkpoint = model, checkpoint
        self.key = model_key(model, checkpoint, pins)
        self.store = AnswerChunks(store, checkpoint.source)
        self.pictures = Pictures(image_root, known)

    def find(
        self, requests: pl.DataFrame, with_failed: bool = False
    ) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Returns the requests that have answers, with those answers, and then the others.

        Both tables gain the column `key`. `with_failed` gives an empty answer to each request
        that its server has failed on.
        """
        requests = requests.with_columns(pl.col("layout").fill_null(self.model.layout))
        digits = pl.col("rating_scale").is_not_null()
        rows = requests.select("layout", "images", "request", "conversation", "seed", digits)
        keys = [
            answer_key(self.key, layout, list(map(self.pictures.digest, images)), *request)
            for layout, images, *request in rows.iter_rows()
        ]
        if self.model.thinking_tokens:
            keys = self._with_own_limits(keys, requests["conversation"].to_list())
        requests = requests.with_columns(pl.Series("key", keys, TEXT))
        stored = self.store.find(requests["key"], dated=self.model.is_remote)
        if self.model.is_remote:
            stored = self._with_server_columns(stored, requests["key"] if with_failed else None)
        stored = self.opened(stored)
        answers = requests.join(stored, on="key", maintain_order="left")
        adapter, sampling = self.checkpoint.adapter, self.model.sampling
        answers = answers.with_columns(
            model=pl.lit(self.model.name),
            checkpoint=pl.lit(self.checkpoint.source),
            revision=pl.lit(self.checkpoint.revision),
            adapter=pl.lit(adapter and f"{Path(adapter.source).name}@{adapter.revision}", TEXT),
            sampling=pl.lit(sampling and _in_words(sampling.parameters), TEXT),
        )
        return answers, requests.join(stored, on="key", how="anti", maintain_order="left")

    def _with_own_limits(self, keys: list[str], conversations: list[str | None]) -> list[str]:
        """Puts the thinking tokens into the key of each request that has a limit of its own.

        An answer that ended by itself was not shaped by its limit, and so keeps its key.
        """
        limited = {
            key
            for key, conversation in zip(keys, conversations, strict=True)
            if conversation and Conversation.from_json(conversation).max_tokens
        }
        stored = self.store.find(pl.Series(list(limited), dtype=TEXT), ["key", "finish_reason"])
        limited -= set(stored.filter(finish_reason="stop")["key"])
        tokens = self.model.thinking_tokens
        return [with_thinking_tokens(key, tokens) if key in limited else key for key in keys]

    def _with_server_columns(
        self, stored: pl.DataFrame, failable_keys: pl.Series | None
    ) -> pl.DataFrame:
        """Adds to a server's answers the day they were asked, and whether it may blur faces.

        Each of `failable_keys` that the server failed on, and never answered, gets an empty answer.
        """
        assert self.model.server
        if failable_keys is not None:
            failed = self.store.failed.find(failable_keys).join(stored, on="key", how="anti")
            empty = failed.with_columns(text=pl.lit(""), finish_reason=pl.lit(FAILED))
            stored = pl.concat(
                [stored, empty.with_columns(device=pl.lit("server"))], how="diagonal"
            )
        may_blur = self.model.server.may_blur
        by_a_gateway = pl.col("served_as").str.ends_with(" via Azure").fill_null(False)
        return stored.with_columns(
            asked_on=pl.col("stored_on").cast(TEXT),
            may_blur=by_a_gateway if may_blur is None else may_blur,
        )

    def opened(self, stored: pl.DataFrame) -> pl.DataFrame:
        """Returns the answers with <think> before any that begins inside its reasoning."""
        return with_reasoning_opened(stored, thinks=self.model.thinking_tokens > 0)


def _in_words(parameters: Mapping[str, float]) -> str:
    return ", ".join(f"{name} {value:g}" for name, value in parameters.items())


def with_reasoning_opened(answers: pl.DataFrame, thinks: bool) -> pl.DataFrame:
    """Puts <think> before each answer that begins inside its reasoning without that tag.

    Many templates open the reasoning themselves, so the text alone does not show it. Cut off,
    "Is it the same? Yes, at first sight" would then be read as a verdict. A server's template
    cannot be seen, so there a thinking model's unfinished text is taken for reasoning.
    """
    text = pl.col("text")
    unfinished = thinks & pl.col("finish_reason").eq("length")
    opened = pl.col("prompt").str.strip_chars_end().str.ends_with(OPEN) | unfinished
    lacks_tag = opened & ~text.str.contains(OPEN, literal=True)

    def prepended(first: pl.Expr, column: str) -> pl.Expr:
        return (
            pl.when(lacks_tag).then(pl.concat_list(first, column)).otherwise(column).alias(column)
        )

    nothing = pl.lit(None, pl.Float64)
    return answers.with_columns(
        pl.when(lacks_tag).then(OPEN + text).otherwise(text).alias("text"),
        prepended(pl.lit(OPEN), "tokens"),
        prepended(nothing, "log_yes"),
        prepended(nothing, "log_no"),
        prepended(pl.lit(False), "tied"),
    )
