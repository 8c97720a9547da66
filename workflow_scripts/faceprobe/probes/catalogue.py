"""The paper's two probes (its section 2.1), and the controls on them.

A record here is all that a control needs. Its switch in the config, the reading of its answers,
its metrics and their place in the tables follow from it.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from faceprobe.config.conditions import FACE_ONLY, TRANSPLANT_NAME
from faceprobe.probes import intervention
from faceprobe.probes.prompts import Ask, Wording


@dataclass(frozen=True)
class Probe:
    """A kind of question that a model is asked about each pair or image."""

    name: str
    about: Literal["pair", "image", "blank", "edit"]  # An edit is of a pair's second image.
    # This makes the probe's requests from the wording and its images: two for a pair, else one.
    requests: Callable[..., Iterable[Ask]]
    yes_means: Literal["same", "different", "present"] = "same"
    description: str = ""  # What docs/config.md says of the probe's switch.
    label: str | None = None  # The heading of its column in the tables, if not its name.
    in_methods: str | None = None  # How a paper's methods name it, if not by its name.
    usual_metrics: bool = True  # False if its answers should differ from the baseline's.
    variants: bool = False  # Whether it asks about one pair in several ways.
    second_round: bool = False  # Whether `requests` also takes the first round's `readings`.
    part_of: str | None = None  # The control whose switch turns it on, if it has none itself.

    @property
    def switch(self) -> str:
        return self.part_of or self.name


IDENTITY = Probe("identity", "pair", lambda wording, a, b: [wording.same_person([a, b])])
ATTRIBUTE = Probe("attribute", "image", Wording.attributes, yes_means="present")
# The first turn of a condition with `reason_first`. It is kept, and decides nothing.
REASONING = Probe("reasoning", "pair", lambda *_: [])
# These are asked of the images that `stimuli` makes for each pair. Their variants name the edit.
TRANSPLANT = Probe(
    TRANSPLANT_NAME,
    "pair",
    IDENTITY.requests,
    description="Ask with [a part of the face replaced](controls.md#the-transplant).",
    in_methods="a stranger's eyes, nose or mouth grafted into one face, against a sham graft",
    variants=True,
)
TRANSPLANT_ATTRIBUTE = Probe(
    "transplant_attribute", "edit", Wording.attributes, "present", variants=True
)

FAMILIAR = Probe(
    "familiar",
    "image",
    lambda wording, image: [Ask([image], wording.instructed(wording.probes.familiar), "familiar")],
    yes_means="present",
    description="Ask whether each face is [a familiar one](inside.md#familiar-faces).",
    in_methods="the question whether each face is familiar to it",
    usual_metrics=False,
)

CONTROLS = [
    Probe(
        "swapped",
        "pair",
        lambda wording, a, b: [wording.same_person([b, a])],
        description="Ask with the two images swapped. See [Controls](controls.md).",
        in_methods="the two images in the other order",
    ),
    Probe(
        "inverted",
        "pair",
        lambda wording, a, b: [Ask([a, b], wording.inverted)],
        yes_means="different",
        description="Ask whether they are different people.",
        in_methods="the opposite question",
    ),
    Probe(
        "paraphrase",
        "pair",
        lambda wording, a, b: [
            Ask([a, b], wording.of_a_pair(text), variant=str(number))
            for number, text in enumerate(wording.probes.paraphrases, 1)
        ],
        description="Ask in other words.",
        in_methods="other wordings of the question",
        label="Paraphrased",
        variants=True,
    ),
    Probe(
        "itself",
        "pair",
        lambda wording, a, _: [wording.same_person([a, a])],
        description="Ask about a pair's first image beside itself.",
        in_methods="one image shown twice",
        usual_metrics=False,
    ),
    Probe(
        "blank",
        "blank",
        Wording.attributes,
        yes_means="present",
        description="Ask the attribute questions about a grey image.",
        in_methods="the attribute questions on a grey image",
        label="As on a blank image",
    ),
    FAMILIAR,
    Probe(
        "own_comparison",
        "pair",
        intervention.own_comparison,
        label="With its own comparison",
        in_methods="the model's own comparison of attributes stated in the prompt",
        second_round=True,
        part_of="intervention",
    ),
    Probe(
        "intervention",
        "pair",
        intervention.set_comparisons,
        description="Ask again, with a comparison of attributes in the prompt.",
        in_methods="comparisons with a set share of agreement stated in the prompt",
        usual_metrics=False,
        variants=True,
        second_round=True,
    ),
]

PAPERS_PROBES = [IDENTITY.name, ATTRIBUTE.name]
PROBES = {
    probe.name: probe
    for probe in [IDENTITY, ATTRIBUTE, REASONING, *CONTROLS, TRANSPLANT, TRANSPLANT_ATTRIBUTE]
}
SWITCHES = {probe.name: probe.description for probe in [*CONTROLS, TRANSPLANT] if not probe.part_of}
# These two are no probes: one is asked as a condition, and the other asks nothing.
SWITCHES["inside"] = "[Read identity from each layer](inside.md) of every local model."
SWITCHES[FACE_ONLY] = "Ask with all but the face made grey. `config.yaml` turns it on."

# These probes put the identity question itself, and so take any rating or confidence.
ASK_SAME_PERSON = [
    IDENTITY.name,
    "swapped",
    "itself",
    "own_comparison",
    "intervention",
    TRANSPLANT.name,
]


def switched_on(switches: Mapping[str, bool]) -> list[Probe]:
    """Returns the paper's two probes, and the controls that these switches turn on."""
    return [IDENTITY, ATTRIBUTE, *(probe for probe in CONTROLS if switches.get(probe.switch))]


def names_about(*subjects: str) -> list[str]:
    """Returns the names of the probes whose `about` is one of these subjects."""
    return [probe.name for probe in PROBES.values() if probe.about in subjects]
