"""The prompts that a model is given, at baseline and under a condition."""

import re
from dataclasses import dataclass, replace
from typing import NamedTuple

from faceprobe.config.conditions import REASONING_TOKENS, Condition
from faceprobe.config.models import Layout
from faceprobe.config.probes import SIDE_BY_SIDE, Probes
from faceprobe.core.conversations import Conversation, Turn
from faceprobe.tables.schemas import scale_name

DEFAULTS = Probes()
UNEDITED = "unedited"  # The variant of a first image's attributes, where only the second is edited.
# A chat template would take these tokens in a model's reasoning for its own, and an image's token
# would then fail the job.
SPECIAL_TOKENS = re.compile(r"(?s)\A.*</think>|<[^<>\s]{1,40}>|\[/?(?:IMG\w*|INST)\]")

Example = tuple[str, str, bool]  # Two images, and whether they show one person.


class Ask(NamedTuple):
    """One request of a probe."""

    images: list[str]
    prompt: str
    question: str | None = None  # The question's id, for a probe about an image.
    variant: str | None = None  # What tells a probe's requests about one pair apart.
    conversation: Conversation | None = None  # All turns, if `prompt` is only the last.
    layout: Layout | None = None  # A condition's layout, in place of the model's.
    rating_scale: str | None = None
    with_confidence: bool | None = None


@dataclass(frozen=True)
class Wording:
    """A study's questions and instructions, worded for one layout of a pair."""

    probes: Probes
    layout: Layout
    questions: dict[str, str]  # The attribute questions, by id.

    def instructed(self, question: str) -> str:
        """Returns a question followed by the instruction to answer yes or no."""
        return f"{question} {self.probes.instruction}".strip()

    def of_a_pair(self, question: str) -> str:
        """Returns the prompt for a yes-or-no question about a pair, worded for this layout."""
        return self.instructed(self._with_layout_preface(question))

    def _with_layout_preface(self, question: str) -> str:
        return f"{SIDE_BY_SIDE} {question}" if self.layout == "stitched" else question

    def _question(self, key: str, is_rated: bool = False) -> str:
        """Returns the question that a key of the config's `probes` holds, worded for this layout.

        A stitched pair gets the wording of `<key>_stitched` if the user set that. Its default
        wording is used only in place of the default question, asked for a yes or no.
        """
        question: str = getattr(self.probes, key)
        stitched: str = getattr(self.probes, f"{key}_stitched")
        is_default_question = question == getattr(DEFAULTS, key) and not is_rated
        user_set_stitched = stitched != getattr(DEFAULTS, f"{key}_stitched")
        if self.layout == "stitched" and stitched and (is_default_question or user_set_stitched):
            return stitched
        return self._with_layout_preface(question)

    @property
    def inverted(self) -> str:
        """The prompt that asks whether a pair shows different people."""
        return self.instructed(self._question("inverted"))

    @property
    def identity(self) -> str:
        """The identity question, followed by the instruction for the form of its answer."""
        probes = self.probes
        question = self._question("identity", is_rated=bool(probes.scale))
        if probes.scale:
            low, high = map(str, probes.scale)
            instruction = probes.rating_instruction.replace("{low}", low).replace("{high}", high)
            return f"{question} {instruction}".strip()
        if probes.confidence:
            return f"{self.instructed(question)} {probes.confidence_instruction}".strip()
        return self.instructed(question)

    def same_person(self, images: list[str], preface: str = "") -> Ask:
        """Returns the identity question about these images, with the form of its answer."""
        scale = self.probes.scale
        return Ask(
            images,
            preface + self.identity,
            rating_scale=scale_name(*scale) if scale else None,
            with_confidence=True if self.probes.confidence else None,
        )

    def worked_answer(self, same: bool) -> str:
        """Returns the right answer to a worked example, in the form that the model is to use."""
        if self.probes.scale:
            low, high = self.probes.scale
            return str(high if same else low)
        verdict = "Yes" if same else "No"
        return f"{verdict}. Confidence: 100%" if self.probes.confidence else verdict

    def attributes(self, image: str) -> list[Ask]:
        """Returns a request for each attribute question about an image."""
        return [Ask([image], self.instructed(text), id_) for id_, text in self.questions.items()]


@dataclass(frozen=True)
class ResolvedCondition:
    """A condition together with the worked examples and the edited images that it refers to."""

    name: str
    condition: Condition
    examples: list[Example]
    edited: dict[str, tuple[str, str]]  # The two images to show for each pair, by the pair's id.

    def images(self, pair_id: str, a: str, b: str) -> tuple[str, str] | None:
        """Returns the two images to show for a pair, or None if the pair could not be edited."""
        return self.edited.get(pair_id) if self.condition.image else (a, b)

    def first_request(self, wording: Wording, a: str, b: str) -> Ask:
        """Returns the first request about a pair, after any system prompt and worked examples.

        It is the identity question or, with `reason_first`, the request for the reasoning.
        """
        wording = self._reword(wording)
        turns = self._system_turns()
        images = []
        for example_a, example_b, same in self.examples:
            turns += [_identity_turn(wording), Turn("assistant", wording.worked_answer(same))]
            images += [example_a, example_b]
        max_tokens = self.condition.max_tokens
        if instruction := self.condition.reason_first:
            changes = {"instruction": instruction, "scale": None, "confidence": False}
            wording = replace(wording, probes=wording.probes.model_copy(update=changes))
            max_tokens = max_tokens or REASONING_TOKENS
        ask = wording.same_person([*images, a, b])
        return self._in_conversation(ask, (*turns, _identity_turn(wording)), max_tokens)

    def after_reasoning(self, wording: Wording, a: str, b: str, reasoning: str) -> Ask:
        """Returns the request for a verdict, which follows the model's own reasoning."""
        first = self.first_request(wording, a, b)
        assert first.conversation
        # A server refuses an empty turn.
        cleaned_reasoning = SPECIAL_TOKENS.sub(" ", reasoning).strip() or "..."
        ask = self._reword(wording).same_person(first.images)
        later_turns = Turn("assistant", cleaned_reasoning), Turn("user", ask.prompt)
        return self._in_conversation(ask, first.conversation.turns + later_turns)

    def longest(self, wording: Wording) -> Conversation:
        """Returns a sample of this condition's longest conversation, which asks for the verdict.

        Its `max_tokens` is the first request's, so that there is room for any reasoning.
        """
        first = self.first_request(wording, "a", "b").conversation
        if not first:
            return Conversation((_identity_turn(self._reword(wording)),))
        if not self.condition.reason_first:
            return first
        last = self.after_reasoning(wording, "a", "b", "The faces are alike.").conversation
        return Conversation(last.turns if last else (), first.max_tokens)

    def attributes(self, wording: Wording, image: str, variant: str | None) -> list[Ask]:
        """Returns the attribute questions about an image, as they are put under this condition."""
        asks = []
        for ask in self._reword(wording).attributes(image):
            turns = (*self._system_turns(), Turn("user", ask.prompt, 1))
            asks.append(self._in_conversation(ask._replace(variant=variant), turns))
        return asks

    def _system_turns(self) -> list[Turn]:
        return [Turn("system", self.condition.system)] if self.condition.system else []

    def _reword(self, wording: Wording) -> Wording:
        """Returns the wording with this condition's question, instruction, form and layout."""
        condition = self.condition
        changes = condition.model_dump(include={"identity", "instruction"}, exclude_none=True)
        if condition.identity:
            changes["identity_stitched"] = f"{SIDE_BY_SIDE} {condition.identity}"
        if condition.instruction is not None:
            changes["rating_instruction"] = condition.instruction
        changes |= condition.form(wording.probes)._asdict()
        probes = wording.probes.model_copy(update=changes)
        return replace(wording, probes=probes, layout=condition.layout or wording.layout)

    def _in_conversation(
        self, ask: Ask, turns: tuple[Turn, ...], max_tokens: int | None = None
    ) -> Ask:
        """Returns the request with these turns as its conversation, in this condition's layout.

        A single turn with no token limit needs no conversation. Without one, it shares the stored
        answer of an identical baseline request.
        """
        conversation = (
            None if len(turns) == 1 and not max_tokens else Conversation(turns, max_tokens)
        )
        return ask._replace(conversation=conversation, layout=self.condition.layout)


def _identity_turn(wording: Wording) -> Turn:
    image_count = 1 if wording.layout == "stitched" else 2
    return Turn("user", wording.identity, image_count)
