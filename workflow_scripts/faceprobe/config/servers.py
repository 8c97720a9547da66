"""The `server` section of a model that is asked through an OpenAI-compatible API."""

import re
from contextlib import suppress
from ipaddress import ip_address
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, model_validator

from faceprobe.config.sections import Count, Section

# The hosts of Azure OpenAI, which blurs faces according to Microsoft's answer 2264693 of May 2025.
REPORTED_TO_BLUR = (
    ".openai.azure.com",
    ".cognitiveservices.azure.com",
    ".services.ai.azure.com",
    ".api.cognitive.microsoft.com",
)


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
        """Returns whether the host blurs faces, or None where nothing is known of it."""
        if self.blurs_faces is None and self.host.endswith(REPORTED_TO_BLUR):
            return True
        return self.blurs_faces

    @property
    def identity(self) -> list[object]:
        """Returns the settings that can change an answer."""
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
