"""What a reader of the tables must be warned of."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

TRANSPLANTS_LEFT_OUT = "transplants_left_out"  # The code of a caution that only one table needs.
REPEATED_ODDS, NOT_SAMPLED = "repeated_odds", "not_sampled"  # With these, a model is doubted.


class Caution(NamedTuple):
    code: str  # Only this may decide anything, so that the text can be reworded freely.
    text: str
    models: Sequence[str] = ()  # It is empty if the caution is about the whole study.
    condition: str | None = None  # With a condition, the text leaves the models unnamed.

    @classmethod
    def on_answers(
        cls, code: str, text: str, models: Sequence[str], condition: str | None
    ) -> "Caution":
        """Makes a caution about some models' answers, plain or under a condition."""
        return cls(code, text if condition else f"{', '.join(models)}: {text}", models, condition)

    def sentence(self, conditions: Mapping[str, str]) -> str:
        """`conditions` has the words to use in place of a condition's name."""
        if not self.condition:
            return self.text
        words = conditions.get(self.condition)
        where = f", with {words}" if words else f" under {self.condition}"
        return f"{', '.join(self.models)}{where}: {self.text}"


def by_model(cautions: Sequence[Caution], conditions: Mapping[str, str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for caution in cautions:
        for model in caution.models:
            found.setdefault(model, []).append(caution.sentence(conditions))
    return found
