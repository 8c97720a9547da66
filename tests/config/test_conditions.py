"""A misspelt or senseless condition is refused when the config is read."""

import pytest
import yaml

from faceprobe.config.study import validate
from faceprobe.core.errors import UserError
from faceprobe.core.locations import WORKFLOW
from faceprobe.workflow.studies import load_study


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("{sytem: Hm}", "unknown key 'sytem'. Did you mean 'system'?"),
        ("{image: {grayscale: true}}", "Did you mean 'greyscale'?"),
        ("{blur: 2}", "unknown key 'blur'"),
        ("{image: {hide: [eye]}}", "'eyes', 'brows', 'nose', 'mouth' or 'face', but it is 'eye'"),
        ("{}", "it changes nothing"),
        ("{attributes: true}", "it changes nothing"),
        ("{system: ' '}", "at least 1 character"),
        ("{instruction: Answer yes or no.}", "has the plain wording"),
        ("{image: {apply_to: second, greyscale: false}}", "it edits nothing"),
        ("{image: {blur: 0}}", "greater than 0"),
        ("{image: {blur: yes}}", "a valid number"),
        ("{image: {blur: []}}", "needs some values"),
        ("{image: {blur: [1, 1.0]}}", "each only once"),
        ("{image: {blur: [1, 2], resize: [8, 16]}}", "it sweeps blur and resize"),
        ("{image: {resize: 0.5}}", "a valid integer"),
        ("{image: {rotate: [0, 90]}}", "`rotate: 0` is the plain image"),
        ("{image: {rotate: 360}}", "less than 360"),
        ("{image: {hide: face, crop: face}}", "there is none to keep, crop to"),
        ("{system: Hm, skip: Molmo-7B}", "Did you mean 'Molmo-7B-O'?"),
        (f"{{image: {{resize: {list(range(2, 300))}}}}}", "limit of 200 conditions"),
    ],
)
def test_it_is_refused_with_its_cause(condition, message):
    with pytest.raises(UserError) as error:
        validate({"conditions": {"mine": yaml.safe_load(condition)}}, "the config")
    assert message in str(error.value)


def test_a_sweep_is_a_condition_for_each_value_also_in_a_frozen_copy():
    study = load_study([WORKFLOW / "studies" / "conditions.yaml"])
    copy = validate(study.model_dump(mode="json"), "a copy")
    blurs = {name: edit.blur for name, edit in copy.edits.items() if edit.blur}
    assert blurs == {"blurred:1": 1, "blurred:2": 2, "blurred:4": 4}
    assert copy.unswept == study.unswept
