"""Starting on a server: its self-test, and whether it still serves the model that it once did."""

import time
from datetime import UTC, datetime
from statistics import median
from typing import Any

import polars as pl

from faceprobe.config.models import Layout
from faceprobe.core.errors import UserError
from faceprobe.core.progress import say
from faceprobe.inference.engine import Scene, first_odds, verdict_of
from faceprobe.inference.loading import load_server
from faceprobe.inference.lookup import Lookup
from faceprobe.inference.server_engine.self_test import server_test
from faceprobe.inference.tolerance import odds_limit
from faceprobe.tables.schemas import FAILED, FILTERED

ASKED_AGAIN = 8
FEWEST_FLIPS = 3  # Of those. Hosted models flip a close verdict now and then.


class Served:
    """A server that has been found fit to answer, with what it has done since."""

    def __init__(self, lookup: Lookup, stored: pl.DataFrame, layouts: list[Layout]) -> None:
        """`stored` are answers that the store holds, with their requests."""
        self.lookup, self.model, self.time = lookup, lookup.model, datetime.now(UTC)
        began, self.engine = time.monotonic(), load_server(lookup.model)
        self.self_test = server_test(self.model, self.engine, layouts)
        if sign := self._renamed(stored) or self._other_odds() or self._other_answers(stored):
            raise UserError(
                f"The server of {self.model.name} is not running the model that gave its stored "
                f"answers: {sign}. Nothing was added to them. Bring that model back, or give the "
                f'entry a new revision, such as `revision: "{self.time:%Y-%m-%d}"`, to ask anew.'
            )
        self.seconds, self.answers, self.answer_seconds = time.monotonic() - began, 0, 0.0
        say(f"{self.model.name}: self-test {self.self_test.result}.")

    def _renamed(self, stored: pl.DataFrame) -> str | None:
        before = [self._last_test().get("served_as"), *stored["served_as"].unique()]
        now = self.self_test.served_as
        others = [name for name in before if name and now and name != now]
        return f"it now calls it {now!r}, and did {others[0]!r}" if others else None

    def _last_test(self) -> dict[str, Any]:
        return dict((self.lookup.store.last_job(self.lookup.key) or {}).get("self_test", {}))

    def _other_odds(self) -> str | None:
        before = self._last_test().get("odds", [])
        return _moved(before, self.self_test.odds, odds_limit(self.model))

    def _other_answers(self, stored: pl.DataFrame) -> str | None:
        """Of each verdict in turn, so that a model which gives only one of them is caught."""
        plain = stored.filter(pl.col("conversation").is_null(), pl.col("finish_reason") == "stop")
        plain = plain.unique(["images", "layout", "request"], maintain_order=True)
        verdicts = pl.Series(list(map(verdict_of, plain["text"].head(5000))), dtype=pl.String)
        turn = pl.int_range(pl.len()).over("verdict", pl.col("images").list.len())
        some = plain.head(5000).with_columns(verdict=verdicts).sort(turn, maintain_order=True)
        rows = some.head(ASKED_AGAIN).to_dicts()
        shown = self.lookup.pictures.shown
        again = self.engine.answer(
            [Scene(shown(row["images"], row["layout"]), [row["request"]]) for row in rows]
        )
        both = [
            (r, a)
            for r, a in zip(rows, again, strict=True)
            if a.finish_reason not in (FAILED, FILTERED)
        ]
        before, now = [first_odds(r) for r, _ in both], [first_odds(vars(a)) for _, a in both]
        if sign := _moved(before, now, odds_limit(self.model)):
            return sign
        flips = sum(row["verdict"] != verdict_of(answer.text) for row, answer in both)
        is_greedy = not self.model.sampling and self.model.engine_args.get("temperature", 0) == 0
        if is_greedy and flips and flips >= min(FEWEST_FLIPS, max(2, len(both))):
            return f"{flips} of {len(both)} that were asked again came out otherwise"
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


def _moved(before: list[float | None], now: list[float | None], limit: float) -> str | None:
    both = zip(before, now, strict=False)
    distances = [abs(a - b) for a, b in both if a is not None and b is not None]
    if distances and median(distances) > limit:
        return f"asked again, its log-odds moved by {median(distances):.1f}"
    return None
