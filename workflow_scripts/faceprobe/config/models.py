"""A model's entry in the config, filled in from the catalogue of known models."""

import re
from contextlib import suppress
from functools import cache
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

import yaml
from pydantic import Field, JsonValue, field_validator, model_validator

from faceprobe.config.corrections import FAULTY_ENGINE, Correction, correction_for
from faceprobe.config.imported import Answered
from faceprobe.config.secrets import secrets_in
from faceprobe.config.sections import Count, Name, PathOrName, Resources, Section
from faceprobe.core.errors import suggestion

Layout = Literal["separate", "stitched"]

DEFAULTS_BY_DEVICE = {
    "cuda": {"dtype": "bfloat16"},
    "cpu": {"engine": "transformers", "dtype": "float32"},
}
TRANSFORMERS_ON_A_GPU = "transformers-torchvision"  # The environment.
OF_SEVERAL = "/"  # Between an entry's name and that of one responder in its file.
HUB_PAGE = re.compile(r"^(?:https?://)?(?:huggingface\.co|hf\.co)/([^/]+/[^/]+)/?$")

# The mappings that are passed on to a library. A key that is set to null in one is left out.
ARGUMENTS = ("processor", "engine_args", "chat_template_kwargs")

# Molmo pools each four patches with one query. On a GPU, vLLM's other kernels for images take the
# number of queries for that of the keys, and so pool the wrong patches, of any image in the batch.
SAFE_POOLING = {"mm_encoder_attn_backend": "TORCH_SDPA"}

SERVER_DEFAULTS = {
    "engine": "openai",
    "environment": "openai",
    "device": "cpu",
    "dtype": "bfloat16",
}

# Azure OpenAI, by Microsoft's answer 2264693 of May 2025.
REPORTED_TO_BLUR = (
    *(".openai.azure.com", ".cognitiveservices.azure.com"),
    *(".services.ai.azure.com", ".api.cognitive.microsoft.com"),
)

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

# A local engine would fail on these, or ignore them.
OF_SAMPLING = {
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
        """Those that change an answer, by the names that all engines have for them."""
        return self.model_dump(exclude={"seeds"}, exclude_none=True)

    @field_validator("seeds")
    @classmethod
    def _distinct(cls, seeds: list[int]) -> list[int]:
        if len(set(seeds)) < len(seeds):
            raise ValueError("a seed is listed twice, and would give the same answers again.")
        return seeds


def _overruled(sampling: Sampling, arguments: dict[str, JsonValue]) -> set[str]:
    """Returns a server's arguments that would make it sample otherwise than the methods say.

    An argument may still turn off a cut that the server makes by default.
    """
    harmless: dict[str, list[JsonValue]] = {"temperature": [], "seed": [None], "min_p": [None, 0]}
    harmless["top_p"] = [None, 1] if sampling.top_p == 1 else []
    harmless["top_k"] = [None, 0, -1] if sampling.top_k is None else []
    return {name for name in arguments.keys() & harmless if arguments[name] not in harmless[name]}


class Price(Section):
    input: Annotated[float, Field(ge=0, allow_inf_nan=False)]
    """What a million tokens of prompts cost, in any currency, for `faceprobe plan`."""
    output: Annotated[float, Field(ge=0, allow_inf_nan=False)]
    """What a million tokens of answers cost."""


class Server(Section):
    url: str
    """The API's base, such as `http://localhost:8000/v1`."""
    name: Annotated[str, Field(min_length=1)] | None = None
    """A name to store its answers under in place of `url`, so that it can move to another port."""
    served_as: str | None = None
    """The name that the server gives the model in its replies, if that is not the `checkpoint`."""
    check_model: bool = True
    """`false` skips [the test](servers.md#what-is-checked) that it still runs the model that gave
    the stored answers."""
    allow_remote: bool = False
    """Let the faces go to a host other than this machine."""
    key_variable: Annotated[str, Field(pattern=r"^[A-Z][A-Z0-9_]*$")] = "OPENAI_API_KEY"
    """The environment variable that holds the key."""
    concurrency: Annotated[Count, Field(le=1024)] = 8
    """How many requests each shard sends at once."""
    timeout: Annotated[float, Field(gt=0, le=86_400)] = 120
    """Seconds to wait for a reply."""
    retries: Annotated[int, Field(ge=0, le=20)] = 5
    """How many times to retry a request that fails."""
    quota_wait: Annotated[float, Field(ge=0, le=86_400)] = 90
    """Under a rate limit, give up after this many seconds without any answer."""
    top_logprobs: Annotated[int, Field(ge=0)] = 20
    """How many of the likeliest tokens to ask for. 0 asks for none."""
    image_format: Literal["png", "jpeg"] = "png"
    """The format to send images in. JPEG, at quality 95, is several times smaller but not exact."""
    blurs_faces: bool | None = None
    """Whether the host [blurs faces](servers.md#hosts), in which case its results do not hold. By
    default, only Azure is assumed to."""
    price: Price | None = None
    """With this, `faceprobe plan` gives what the requests will cost."""

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    @property
    def may_blur(self) -> bool | None:
        """None where nothing is known."""
        if self.blurs_faces is None and self.host.endswith(REPORTED_TO_BLUR):
            return True
        return self.blurs_faces

    @property
    def identity(self) -> list[object]:
        """The settings that can change an answer."""
        return [(self.name or self.url).rstrip("/"), self.top_logprobs, self.image_format]

    @property
    def is_local(self) -> bool:
        with suppress(ValueError):
            return ip_address(self.host).is_loopback
        return self.host == "localhost"

    @model_validator(mode="after")
    def _safe_to_send_to(self) -> Self:
        if not re.fullmatch(r"https?://[\w.\[\]:-]+(/[\w./~%-]*)?", self.url):
            raise ValueError(
                "`url` must look like http://localhost:8000/v1, with no key or password in it."
            )
        if not self.is_local and not self.allow_remote:
            raise ValueError(
                f"the faces would be sent to {self.host}. If the dataset's terms "
                "let you, allow that with `allow_remote: true`."
            )
        return self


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
    engine: Literal["vllm", "transformers", "openai"] = "vllm"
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
    def token_limit(self) -> int:
        return self.thinking_tokens + self.max_tokens

    @property
    def seeds(self) -> list[int | None]:
        return [*self.sampling.seeds] if self.sampling else [None]

    def correction_in_force(self, config: dict[str, Any] | None = None) -> str | None:
        """Returns the correction that its engine needs. Its config.json settles an `auto`."""
        name = correction_for(config or {}) if self.correction == "auto" else self.correction
        return name if name and FAULTY_ENGINE.get(name) == self.engine else None

    @model_validator(mode="after")
    def _server_with_its_engine(self) -> Self:
        if (self.engine == "openai") != (self.server is not None):
            raise ValueError("`engine: openai` and `server` go together.")
        if self.server and (self.processor or self.chat_template):
            raise ValueError(
                "a server has its own `processor` and `chat_template`. Set them there."
            )
        if self.server and (self.adapter or self.processor_from):
            raise ValueError(
                "a server loads its own `adapter` and processor. Give its name for the adapted "
                "model as the `checkpoint`."
            )
        return self

    @model_validator(mode="after")
    def _samples_in_one_way(self) -> Self:
        if self.server and not self.sampling:
            return self
        misplaced = without_nulls(self.engine_args).keys() & OF_SAMPLING
        if self.server and self.sampling:
            misplaced = _overruled(self.sampling, self.engine_args)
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
        if ours := variables.keys() & {"add_generation_prompt", "chat_template", "tokenize"}:
            raise ValueError(f"faceprobe sets {min(ours)!r} itself. Leave it out.")
        return variables

    @field_validator("engine_args")
    @classmethod
    def _not_reserved(cls, arguments: dict[str, JsonValue]) -> dict[str, JsonValue]:
        if reserved := arguments.keys() & RESERVED_ARGUMENTS:
            name = min(reserved)
            raise ValueError(f"set {name!r} with the model's own key {RESERVED_ARGUMENTS[name]!r}.")
        if ours := arguments.keys() & {"messages", "stream"}:
            raise ValueError(
                f"faceprobe sets {min(ours)!r} itself, so leave it out. The wording is in `probes`."
            )
        return arguments


def entry_of(responder: str) -> str:
    return responder.partition(OF_SEVERAL)[0]


def as_an_entry(entry: Any) -> Any:
    """Each kind is validated as itself, so that an error names no key of the other."""
    if isinstance(entry, Answered | Model):
        return entry
    if isinstance(entry, dict) and "answers" in entry:
        return Answered.model_validate(entry)
    return Model.model_validate(complete_entry(entry))


@cache
def catalogue() -> dict[str, dict[str, Any]]:
    known: dict[str, dict[str, Any]] = yaml.safe_load(
        Path(__file__).with_name("catalogue.yaml").read_bytes()
    )
    return known


def merged(base: dict[str, Any], overlay: dict[str, Any]) -> dict[str, Any]:
    """Mappings merge and everything else is replaced, as with Snakemake's --configfile."""
    result = dict(base)
    for key, value in overlay.items():
        both = isinstance(value, dict) and isinstance(base.get(key), dict)
        result[key] = merged(base[key], value) if both else value
    return result


def without_nulls(arguments: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if value is not None}


def known_entry(name: str, checkpoint: str, engine: object) -> dict[str, Any] | None:
    """The catalogue's entry by its name or, if it is for this engine, by its Hugging Face id."""
    if name in catalogue():
        return catalogue()[name]
    for entry in catalogue().values():
        if entry["checkpoint"].lower() == checkpoint.lower():
            its_engine = (DEFAULTS_BY_DEVICE[entry.get("device", "cuda")] | entry).get("engine")
            return entry if engine in (None, its_engine or "vllm") else None
    return None


def complete_entry(entry: Any) -> Any:
    """Expand a known name, a checkpoint or a partial mapping to all that a Model needs.

    `engine` stays unset where nothing speaks for one, to be chosen by the checkpoint's config.
    """
    if isinstance(entry, str):
        entry = {"checkpoint" if "/" in entry else "name": entry}
    if not isinstance(entry, dict):
        return entry
    checkpoint = HUB_PAGE.sub(r"\1", str(entry.get("checkpoint", "")))
    name = str(entry.get("name") or Path(str(entry.get("adapter") or checkpoint)).name)
    if entry.get("server") is not None:  # Its name is the server's to know, not the catalogue's.
        return SERVER_DEFAULTS | {"name": name} | entry
    if isinstance(entry.get("checkpoint"), str):
        entry = entry | {"checkpoint": checkpoint}
    known = known_entry(name, checkpoint, entry.get("engine"))
    if checkpoint and not known:  # A fine-tune needs the settings of the model that it came from.
        known = known_entry("", str(entry.get("processor_from")), entry.get("engine"))
    if known:
        if known.get("trust_remote_code") and "trust_remote_code" not in entry:
            raise ValueError(needs_remote_code(name))
        entry = _laid_over(known, entry)
    elif entry.keys() <= Model.model_fields.keys() - {"checkpoint"}:
        raise ValueError(
            f"{name!r} is not a known model. {suggestion(name, catalogue())} "
            "Any other model needs a `checkpoint`: a Hugging Face id or a folder."
        )
    device = "cpu" if entry.get("device") == "cpu" else "cuda"
    entry = DEFAULTS_BY_DEVICE[device] | entry
    if known or entry.keys() & {"environment", "engine_args"}:
        entry = {"engine": "vllm"} | entry
    engine = entry.get("engine", "vllm")
    environment = TRANSFORMERS_ON_A_GPU if (device, engine) == ("cuda", "transformers") else engine
    return {"name": name, "environment": environment} | entry


def needs_remote_code(name: str) -> str:
    return (
        f"{name} runs Python code from its checkpoint. In its entry in the config, "
        "allow that with `trust_remote_code: true`."
    )


def needs_safe_pooling(config: dict[str, Any]) -> bool:
    """By a checkpoint's config.json. With a mask, Molmo 2 does not pool through those kernels."""
    kind, adapter = config.get("model_type"), config.get("adapter_config") or {}
    return kind == "molmo" or (kind == "molmo2" and not adapter.get("pooling_attention_mask"))


def _laid_over(known: dict[str, Any], entry: dict[str, Any]) -> dict[str, Any]:
    """Null removes what the catalogue sets. The result, laid over it again, gives itself."""
    result = merged(known, entry)
    for key in known.keys() & entry.keys() - {"chat_template"}:
        if entry[key] is None and key in ARGUMENTS:
            result[key] = dict.fromkeys(known[key])
        elif entry[key] is None:
            del result[key]
        elif key == "resources" and isinstance(entry[key], dict):
            result[key] = without_nulls(result[key])
    return result
