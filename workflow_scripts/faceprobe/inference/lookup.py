"""Finding one model's answers to requests in the store. It needs no engine and no weights."""

from collections.abc import Mapping
from pathlib import Path

import polars as pl

from faceprobe.config.models import Model
from faceprobe.core.conversations import Conversation
from faceprobe.inference.checkpoints import Checkpoint
from faceprobe.inference.keys import answer_key, model_key, with_thinking_tokens
from faceprobe.inference.pictures import Known, Pictures
from faceprobe.inference.store import AnswerChunks
from faceprobe.inference.thinking import with_reasoning_opened
from faceprobe.tables.columns import TEXT
from faceprobe.tables.schemas import FAILED


class Lookup:
    def __init__(
        self,
        model: Model,
        checkpoint: Checkpoint,
        pins: Mapping[str, str],
        store: Path,
        image_root: Path,
        known: Known | None = None,
    ) -> None:
        self.model, self.checkpoint = model, checkpoint
        self.key = model_key(model, checkpoint, pins)
        self.store = AnswerChunks(store, checkpoint.source)
        self.pictures = Pictures(image_root, known)

    def find(
        self, requests: pl.DataFrame, with_failed: bool = False
    ) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The requests that have answers, with those, and the others. All gain their `key`.

        `with_failed` gives an empty answer to each request that its server has failed on.
        """
        requests = requests.with_columns(pl.col("layout").fill_null(self.model.layout))
        digits = pl.col("rating_scale").is_not_null()
        rows = requests.select("layout", "images", "request", "conversation", "seed", digits)
        keys = [
            answer_key(self.key, layout, list(map(self.pictures.digest, images)), *words)
            for layout, images, *words in rows.iter_rows()
        ]
        if self.model.thinking_tokens:
            keys = self._with_own_limits(keys, requests["conversation"].to_list())
        requests = requests.with_columns(pl.Series("key", keys, TEXT))
        stored = self.store.find(requests["key"], dated=bool(self.model.server))
        if self.model.server:
            stored = self._of_a_server(stored, requests["key"] if with_failed else None)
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

    def _of_a_server(self, stored: pl.DataFrame, excused: pl.Series | None) -> pl.DataFrame:
        assert self.model.server
        if excused is not None:
            failed = self.store.failed.find(excused).join(stored, on="key", how="anti")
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
        return with_reasoning_opened(stored, thinks=self.model.thinking_tokens > 0)


def _in_words(parameters: Mapping[str, float]) -> str:
    return ", ".join(f"{name} {value:g}" for name, value in parameters.items())
