"""Starting on a server: its self-test, and whether it still serves the model that it once did."""

import time
from datetime import UTC, datetime
from itertools import zip_longest
from typing import Any

import polars as pl

from faceprobe.config.models import Layout
from faceprobe.core.errors import UserError
from faceprobe.core.progress import say
from faceprobe.inference.draws import TOO_MUCH, evidence_of_greed
from faceprobe.inference.engine import Scene, first_odds, verdict_of
from faceprobe.inference.loading import load_server
from faceprobe.inference.lookup import Lookup
from faceprobe.inference.server_engine.sameness import Earlier, Reading, asked_again, has_changed
from faceprobe.inference.server_engine.self_test import drawn_scenes, server_test
from faceprobe.inference.tolerance import odds_limit

ASKED_AGAIN = 16  # stored answers


class Served:
    """A server that has been found fit to answer, with what it has done since."""

    def __init__(self, lookup: Lookup, stored: pl.DataFrame, layouts: list[Layout]) -> None:
        """`stored` are answers that the store holds, with their requests."""
        self.lookup, self.model, self.time = lookup, lookup.model, datetime.now(UTC)
        self._greed = 0.0
        self.require_sampled(stored)
        began, self.engine = time.monotonic(), load_server(lookup.model)
        self.self_test = server_test(self.model, self.engine, layouts)
        assert self.model.server
        if self.model.server.check_model and (sign := self._other_model(stored)):
            raise UserError(
                f"The server of {self.model.name} is not running the model that gave its stored "
                f"answers: {sign}. Nothing was added to them. Bring that model back, or give the "
                f'entry a new revision, such as `revision: "{self.time:%Y-%m-%d}"`, to ask anew. '
                "If you know that the model is the same, set `server.check_model: false`."
            )
        self.seconds, self.answers, self.answer_seconds = time.monotonic() - began, 0, 0.0
        say(f"{self.model.name}: self-test {self.self_test.result}.")

    def require_sampled(self, answers: pl.DataFrame) -> None:
        """Holds these answers, with all that it was given before, against their own odds."""
        if not (sampling := self.model.sampling):
            return
        odds, said_yes = [], []
        for answer in answers["tokens", "log_yes", "log_no"].to_dicts():
            word = verdict_of("".join((answer["tokens"] or [])[:1]))
            if word in ("yes", "no") and (own := first_odds(answer)) is not None:
                odds.append(own)
                said_yes.append(word == "yes")
        self._greed += evidence_of_greed(odds, said_yes, sampling.parameters)
        if self._greed > TOO_MUCH:
            raise UserError(
                f"The server of {self.model.name} does not sample as it is asked to: by its own "
                "odds, far too few of its answers are the less likely of yes and no. It "
                "may have a default that cuts those off. Turn that off, as with `engine_args: "
                "{top_k: 0, min_p: 0, top_p: 1}`, which also asks anew."
            )

    def _other_model(self, stored: pl.DataFrame) -> str | None:
        """Returns a sign of it. The last job's self-test serves where no request is shared."""
        last = (self.lookup.store.last_job(self.lookup.key) or {}).get("self_test", {})
        name = self.self_test.served_as
        names = [last.get("served_as"), *stored["served_as"].unique()]
        if others := [each for each in names if each and name and each != name]:
            return f"it now calls it {name!r}, and did {others[0]!r}"

        layout = self.self_test.layout
        if last.get("layout", layout) != layout:
            last = {}  # It was shown other pictures.
        recorded = zip_longest(last.get("verdicts", []), last.get("odds", []))
        tested = Earlier(
            drawn_scenes(layout),
            [Reading(*each) for each in recorded],
            list(map(Reading, self.self_test.verdicts, self.self_test.odds)),
        )
        rows, shown = _to_ask_again(stored), self.lookup.pictures.shown
        scenes = [Scene(shown(row["images"], row["layout"]), [row["request"]]) for row in rows]
        sampled = self.model.sampling is not None
        now = [first for [first] in asked_again(scenes, self.engine, 1, sampled)]
        samples = tested, Earlier(scenes, list(map(Reading.of, rows)), now)
        if has_changed(samples, self.engine, odds_limit(self.model), sampled):
            return "asked the same again, it answers otherwise, and by more than its own noise"
        return None

    def count(self, answers: int, seconds: float) -> None:
        self.answers += answers
        self.answer_seconds += seconds

    def record(self) -> dict[str, Any]:
        return {
            "format": 1,
            "model": self.model.name,
            "started": self.time.isoformat(timespec="seconds"),
            "device": self.engine.device,
            "self_test": self.self_test._asdict(),
            "load_seconds": round(self.seconds, 1),
            "answers": self.answers,
            "answers_per_second": round(self.answers / self.answer_seconds, 2)
            if self.answers
            else None,
        }


def _to_ask_again(stored: pl.DataFrame) -> list[dict[str, Any]]:
    """Returns pairs and single images in turn. To pick by their answers would pick out noise."""
    plain = stored.filter(pl.col("conversation").is_null()).sort("key")
    plain = plain.unique(["images", "layout", "request"], keep="first", maintain_order=True)
    turn = pl.int_range(pl.len()).over(pl.col("images").list.len())
    return plain.sort(turn, maintain_order=True).head(ASKED_AGAIN).to_dicts()
