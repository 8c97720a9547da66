"""Turns a model's tokens and logits into answers, with the log-probabilities of yes and no."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from faceprobe.config.models import Model
from faceprobe.core.errors import UserError
from faceprobe.inference.engine import Answer, context_of, digit_spellings, is_a_digit, spellings


class GeneratedToken(NamedTuple):
    """One token of an answer, with the log-probabilities at its position."""

    token: int
    log_yes: float | None
    log_no: float | None
    tied: bool
    log_digits: list[float | None] | None


class AnswerBuilder:
    def __init__(self, settings: Model, model: Any, tokenizer: Any) -> None:
        self.settings, self.tokenizer = settings, tokenizer
        self.context = context_of(model.config)
        self.stop_tokens = model.generation_config.eos_token_id
        vocabulary = tokenizer.get_vocab()
        self.yes, self.no = spellings(vocabulary, "yes"), spellings(vocabulary, "no")
        self.digits = digit_spellings(vocabulary)
        self.text_of = cache(lambda token: tokenizer.decode([token]))

    def score(self, tokens: Sequence[int], logits: Any, with_digits: bool) -> list[GeneratedToken]:
        """Gives each token the log-probabilities of yes, no and the digits in its row of logits."""
        normaliser = logits.float().logsumexp(-1)
        if not normaliser.isfinite().all():
            raise UserError(
                f"{self.settings.name} gave logits that are not finite in {self.settings.dtype}. "
                "Give it a wider `dtype`, and check its weights."
            )

        def log_probabilities(token_ids: list[int]) -> Any:
            if not token_ids:
                return [None] * len(logits)
            return (logits[:, token_ids].double().logsumexp(-1) - normaliser).tolist()

        log_digits: list[Any] = [None] * len(logits)
        if with_digits:
            by_digit = [log_probabilities(token_ids) for token_ids in self.digits]
            log_digits = [list(row) for row in zip(*by_digit, strict=True)]
        tied = [False] * len(logits)
        if self.yes and self.no:
            tied = (logits[:, self.yes].amax(-1) == logits[:, self.no].amax(-1)).tolist()
        log_yes, log_no = log_probabilities(self.yes), log_probabilities(self.no)
        return list(map(GeneratedToken, tokens, log_yes, log_no, tied, log_digits))

    def answer(
        self, generated: list[GeneratedToken], prompt: str, prompt_tokens: int, cached_tokens: int
    ) -> Answer:
        """Builds an answer without its stop token, or raises if the model's context was overrun."""
        if self.context and prompt_tokens + len(generated) > self.context:
            raise UserError(
                f"A request of {prompt_tokens:,} tokens overran the {self.context:,} that "
                f"{self.settings.name} can hold. Shrink its images through `processor`."
            )
        stopped = generated[-1].token in self.stop_tokens
        steps = generated[:-1] if stopped else generated
        tokens = [self.text_of(step.token) for step in steps]
        at_digits = (step for step, token in zip(steps, tokens, strict=True) if is_a_digit(token))
        return Answer(
            text=self.tokenizer.decode([step.token for step in steps]),
            finish_reason="stop" if stopped else "length",
            tokens=tokens,
            log_yes=[step.log_yes for step in steps],
            log_no=[step.log_no for step in steps],
            prompt=prompt,
            prompt_tokens=prompt_tokens,
            cached_tokens=cached_tokens,
            tied=[step.tied for step in steps],
            log_digits=[step.log_digits for step in at_digits if step.log_digits],
        )
