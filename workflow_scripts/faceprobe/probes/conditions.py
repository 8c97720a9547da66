"""How a pair is asked about under a condition."""

import re
from dataclasses import dataclass, replace

from faceprobe.config.conditions import REASONING_TOKENS, Condition
from faceprobe.config.probes import SIDE_BY_SIDE
from faceprobe.core.conversations import Conversation, Turn
from faceprobe.probes.wording import Ask, Wording

UNEDITED = "unedited"  # The variant of a first image's attributes, where only the second is edited.
# A template would take these for its own, and an image's token would then fail the job.
SPECIAL_TOKENS = re.compile(r"(?s)\A.*</think>|<[^<>\s]{1,40}>|\[/?(?:IMG\w*|INST)\]")

Example = tuple[str, str, bool]  # Two images, and whether they show one person.


@dataclass(frozen=True)
class Setting:
    """A condition, with all that it names."""

    name: str
    condition: Condition
    examples: list[Example]
    edited: dict[str, tuple[str, str]]  # By a pair's id, the images to show in place of its own.

    def images(self, pair_id: str, a: str, b: str) -> tuple[str, str] | None:
        """None for a pair that could not be edited."""
        return self.edited.get(pair_id) if self.condition.image else (a, b)

    def opening(self, words: Wording, a: str, b: str) -> Ask:
        """The identity question or, with `reason_first`, the request for the reasoning."""
        words, task, limit = self._worded(words), self.condition.reason_first, None
        examples = [
            turn
            for _, _, same in self.examples
            for turn in (_about_a_pair(words), Turn("assistant", words.worked_answer(same)))
        ]
        if task:
            reasoning = {"instruction": task, "scale": None, "confidence": False}
            words = replace(words, settings=words.settings.model_copy(update=reasoning))
            limit = REASONING_TOKENS
        images = [image for example in self.examples for image in example[:2]]
        turns = (*self._system, *examples, _about_a_pair(words))
        ask = words.same_person([*images, a, b])
        return self._ask(ask, turns, self.condition.max_tokens or limit)

    def after_reasoning(self, words: Wording, a: str, b: str, reasoning: str) -> Ask:
        first = self.opening(words, a, b)
        assert first.conversation
        said = (
            SPECIAL_TOKENS.sub(" ", reasoning).strip() or "..."
        )  # A server refuses an empty turn.
        ask = self._worded(words).same_person(first.images)
        turns = Turn("assistant", said), Turn("user", ask.prompt)
        return self._ask(ask, first.conversation.turns + turns)

    def longest(self, words: Wording) -> Conversation:
        """Its request for a verdict, with the tokens that it needs beyond the model's own limit."""
        first = self.opening(words, "a", "b").conversation
        if first and self.condition.reason_first:
            last = self.after_reasoning(words, "a", "b", "The faces are alike.").conversation
            return Conversation(last.turns if last else (), first.max_tokens)
        return first or Conversation((_about_a_pair(self._worded(words)),))

    def attributes(self, words: Wording, image: str, variant: str | None) -> list[Ask]:
        return [
            self._ask(ask._replace(variant=variant), (*self._system, Turn("user", ask.prompt, 1)))
            for ask in self._worded(words).attributes(image)
        ]

    @property
    def _system(self) -> list[Turn]:
        return [Turn("system", self.condition.system)] if self.condition.system else []

    def _worded(self, words: Wording) -> Wording:
        own = self.condition
        changes = own.model_dump(include={"identity", "instruction"}, exclude_none=True)
        if own.identity:
            changes["identity_stitched"] = f"{SIDE_BY_SIDE} {own.identity}"
        if own.instruction is not None:
            changes["rating_instruction"] = own.instruction
        changes |= own.form(words.settings)._asdict()
        settings = words.settings.model_copy(update=changes)
        return replace(words, settings=settings, layout=self.condition.layout or words.layout)

    def _ask(self, ask: Ask, turns: tuple[Turn, ...], limit: int | None = None) -> Ask:
        """A single turn is a plain request, so that it shares the answer of one that is alike."""
        conversation = None if len(turns) == 1 and not limit else Conversation(turns, limit)
        return ask._replace(conversation=conversation, layout=self.condition.layout)


def _about_a_pair(words: Wording) -> Turn:
    return Turn("user", words.identity, 1 if words.layout == "stitched" else 2)
