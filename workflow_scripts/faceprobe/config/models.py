"""The settings of a model that faceprobe asks, as an entry of `models` in the config."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, JsonValue, field_validator, model_validator

from faceprobe.config.cluster import Resources
from faceprobe.config.corrections import Correction, correction_for
from faceprobe.config.engines import ENGINES, EngineName, EngineSpec
from faceprobe.config.sections import Count, Name, PathOrName, Section, secrets_in
from faceprobe.config.servers import Server

Layout = Literal["separate", "stitched"]

# The mappings that are passed on to a library. A key that is set to null in one is left out.
ARGUMENTS = ("processor", "engine_args", "chat_template_kwargs")

# Arguments that faceprobe passes to an engine itself, with the key that sets each.
RESERVED_ARGUMENTS = {
    "model": "checkpoint",
    "revision": "revision",
    "dtype": "dtype",
    "trust_remote_code": "trust_remote_code",
    "mm_processor_kwargs": "processor",
    "tensor_parallel_size": "resources.gpus",
    "device_map": "device",
}

# A local engine would fail on these `engine_args`, or ignore them.
SAMPLING_ARGUMENTS = {
    *("temperature", "top_p", "top_k", "min_p", "do_sample", "num_beams", "n"),
    *("repetition_penalty", "frequency_penalty", "presence_penalty"),
    *("generation_config", "override_generation_config", "max_tokens", "max_new_tokens"),
}


class Sampling(Section):
    temperature: Annotated[float, Field(ge=0.01, le=2)] = 1.0
    """The temperature. vLLM and hosted models allow at most 2. For greedy decoding, leave
    `sampling` out."""
    top_p: Annotated[float, Field(gt=0, le=1)] = 1.0
    """Draw from the likeliest tokens that together have this probability."""
    top_k: Count | None = None
    """Draw from this many of the likeliest tokens."""
    seeds: Annotated[
        list[Annotated[int, Field(strict=True, ge=0, lt=2**31)]],
        Field(min_length=1, max_length=100),
    ] = [0]
    """Every request is asked once with each of these seeds."""

    @property
    def parameters(self) -> dict[str, float]:
        """Returns the settings that change an answer, by the names that all engines use."""
        return self.model_dump(exclude={"seeds"}, exclude_none=True)

    @field_validator("seeds")
    @classmethod
    def _distinct(cls, seeds: list[int]) -> list[int]:
        if len(set(seeds)) < len(seeds):
            raise ValueError("a seed is listed twice, and would give the same answers again.")
        return seeds


def _arguments_against(sampling: Sampling, arguments: dict[str, JsonValue]) -> set[str]:
    """Returns a server's arguments that would make it sample otherwise than `sampling` says.

    An argument may still turn off a cut that the server makes by default.
    """
    allowed_values: dict[str, list[JsonValue]] = {
        "temperature": [],
        "seed": [None],
        "min_p": [None, 0],
        "top_p": [None, 1] if sampling.top_p == 1 else [],
        "top_k": [None, 0, -1] if sampling.top_k is None else [],
    }
    restricted = arguments.keys() & allowed_values
    return {name for name in restricted if arguments[name] not in allowed_values[name]}


class Model(Section):
    name: Name
    """Its name in tables and files. The default is the last part of its adapter or checkpoint."""
    checkpoint: PathOrName
    """A Hugging Face id, a folder, a [glob](responders.md#a-series), or a server's name for it."""
    adapter: PathOrName | None = None
    """A [PEFT adapter](responders.md#fine-tunes) for it: an id, a folder or a glob."""
    processor_from: PathOrName | None = None
    """A model's id or folder, to take the tokenizer, the processor and the chat template from."""
    series: Name | None = None
    """The name of [the curve](responders.md#a-series) that it is a point of. A glob sets it."""
    step: Annotated[int, Field(strict=True, ge=0)] | None = None
    """Its position on that curve, such as the number of training steps."""
    revision: str = "main"
    """A branch, tag or commit, resolved once. For a server, any text that names its weights."""
    device: Literal["cuda", "cpu"] = "cuda"
    """Where it runs. A model that is set to `cuda` never falls back to a CPU."""
    engine: EngineName = "vllm"
    """What runs it. The default is `openai` if it has a `server`, `transformers` on a CPU or if
    vLLM does not support it, and otherwise `vllm`."""
    server: Server | None = None
    """Set it to [ask a server](servers.md)."""
    environment: PathOrName
    """The [environment](models.md#environments) to run it in. Each engine has a default one."""
    dtype: Literal["bfloat16", "float16", "float32"]
    """The precision of its weights. The default is `bfloat16`, or `float32` on a CPU."""
    trust_remote_code: bool = False
    """Run the checkpoint's own Python code."""
    correction: Literal["auto", "none", Correction] = "auto"
    """The [correction](models.md#corrections) to its engine, which follows from its architecture.
    `none` suits a fine-tune that was trained with the fault."""
    chat_template: str | None = None
    """The text of a Jinja template, in place of the checkpoint's."""
    chat_template_kwargs: dict[str, JsonValue] = {}
    """Variables for the chat template, such as `enable_thinking`."""
    layout: Layout = "separate"
    """Show a pair as two images, or as one."""
    also_stitched: bool = False
    """Ask its pairs [in both layouts](models.md#one-image-a-prompt). On for Llama 3.2 and Molmo."""
    max_tokens: Count = 64
    """The most tokens that an answer may have."""
    thinking_tokens: Annotated[int, Field(strict=True, ge=0)] = 0
    """Further tokens, for a [model that reasons first](models.md#thinking-models)."""
    sampling: Sampling | None = None
    """Set it to [sample](responders.md#sampling), in place of greedy decoding."""
    processor: dict[str, JsonValue] = {}
    """Arguments for the model's processor, such as `max_pixels`."""
    engine_args: dict[str, JsonValue] = {}
    """Further arguments for vLLM's `LLM`, for transformers' `from_pretrained`, or for the body of a
    server's requests."""
    stop_if_unreadable: bool = True
    """Stop when nearly all of the first answers are unreadable."""
    rehearse: bool = True
    """`false` skips [the rehearsal](checks.md#the-rehearsal), or a server's test of two images."""
    self_test_tolerance: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    """How far rounding may move its log-odds in [the self-test](checks.md#a-false-alarm) and the
    trial. The default depends on `dtype`."""
    look_inside: bool = True
    """`false` leaves it out of [`controls.inside`](inside.md)."""
    shards: Count = 1
    """The number of jobs to split the pairs over."""
    resources: Resources = Resources()

    @property
    def engine_spec(self) -> EngineSpec:
        return ENGINES[self.engine]

    @property
    def is_remote(self) -> bool:
        """Returns whether a server runs the model, so that faceprobe loads no weights."""
        return self.engine_spec.remote

    @property
    def token_limit(self) -> int:
        return self.thinking_tokens + self.max_tokens

    @property
    def seeds(self) -> list[int | None]:
        """Returns the seeds to ask each request with. None stands for greedy decoding."""
        return [*self.sampling.seeds] if self.sampling else [None]

    def correction_in_force(self, config: dict[str, Any] | None = None) -> str | None:
        """Returns the correction that the model needs on its engine, if any.

        `config` is the checkpoint's config.json, which settles `correction: auto`.
        """
        name = correction_for(config or {}) if self.correction == "auto" else self.correction
        return name if name in self.engine_spec.corrections else None

    @model_validator(mode="after")
    def _server_with_its_engine(self) -> Self:
        if self.is_remote != (self.server is not None):
            raise ValueError("`engine: openai` and `server` go together.")
        if self.is_remote and (self.processor or self.chat_template):
            raise ValueError(
                "a server has its own `processor` and `chat_template`. Set them there."
            )
        if self.is_remote and (self.adapter or self.processor_from):
            raise ValueError(
                "a server loads its own `adapter` and processor. Give its name for the adapted "
                "model as the `checkpoint`."
            )
        return self

    @model_validator(mode="after")
    def _samples_in_one_way(self) -> Self:
        if not self.is_remote:
            misplaced = without_nulls(self.engine_args).keys() & SAMPLING_ARGUMENTS
        elif self.sampling:
            misplaced = _arguments_against(self.sampling, self.engine_args)
        else:
            return self
        if misplaced:
            raise ValueError(
                f"{min(misplaced)!r} cannot stand in its `engine_args`. To sample, write "
                "`sampling: {temperature: 0.7}`, which also takes top_p, top_k and seeds. The "
                "longest answer is the model's own `max_tokens`."
            )
        return self

    @model_validator(mode="after")
    def _holds_no_secret(self) -> Self:
        for key in ARGUMENTS:
            for name in secrets_in(getattr(self, key)):
                variable = self.server.key_variable if self.server else "HF_TOKEN"
                raise ValueError(
                    f"{name!r} in its `{key}` looks like a secret, and the config is copied into "
                    f"the report. Remove it, and set the environment variable {variable}."
                )
        return self

    @model_validator(mode="after")
    def _step_with_its_series(self) -> Self:
        if (self.series is None) != (self.step is None):
            raise ValueError("`series` and `step` go together.")
        return self

    @field_validator("chat_template_kwargs")
    @classmethod
    def _only_variables(cls, variables: dict[str, JsonValue]) -> dict[str, JsonValue]:
        if set_by_faceprobe := variables.keys() & {
            "add_generation_prompt",
            "chat_template",
            "tokenize",
        }:
            raise ValueError(f"faceprobe sets {min(set_by_faceprobe)!r} itself. Leave it out.")
        return variables

    @field_validator("engine_args")
    @classmethod
    def _not_reserved(cls, arguments: dict[str, JsonValue]) -> dict[str, JsonValue]:
        if reserved := arguments.keys() & RESERVED_ARGUMENTS:
            name = min(reserved)
            raise ValueError(f"set {name!r} with the model's own key {RESERVED_ARGUMENTS[name]!r}.")
        if set_by_faceprobe := arguments.keys() & {"messages", "stream"}:
            name = min(set_by_faceprobe)
            raise ValueError(
                f"faceprobe sets {name!r} itself, so leave it out. The wording is in `probes`."
            )
        return arguments


def without_nulls(arguments: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if value is not None}
