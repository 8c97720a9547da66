"""Every environment installs, imports its engine, and accepts its models' arguments."""

import pytest

from faceprobe.base.config import validate
from support.environments import run_in
from support.study import KNOWN_MODELS

pytestmark = pytest.mark.envs

MODEL = """
import sys
from pathlib import Path
import faceprobe.commands.cli
from faceprobe.base.config import Model
model, folder = Model.model_validate_json(sys.argv[1]), Path(sys.argv[2])
"""
ACCEPTS = {
    # The real classes validate the model's arguments, on the files of a model that is at hand.
    "vllm": """
from vllm import EngineArgs
from faceprobe.inference.vllm_engine import llm_arguments, sampling_parameters
import vllm.platforms.cpu
vllm.platforms._current_platform = vllm.platforms.cpu.CpuPlatform()
config = EngineArgs(**llm_arguments(model, folder)).create_model_config()
assert config.multimodal_config.get_limit_per_prompt("image") == 2
assert sampling_parameters(model, [1, 2]).logprob_token_ids == [1, 2]
print(config.dtype)
""",
    "transformers": """
from faceprobe.inference.transformers_engine.engine import TransformersEngine
print(TransformersEngine(model.model_copy(update={"device": "cpu"}), folder).model.dtype)
""",
}


@pytest.fixture(autouse=True)
def no_local_wheels(monkeypatch):
    """These are the GPU builds, which a CPU build of torch from a local folder would break."""
    monkeypatch.delenv("PIP_FIND_LINKS", raising=False)
    monkeypatch.delenv("UV_FIND_LINKS", raising=False)


@pytest.mark.parametrize(
    "model", validate({"models": KNOWN_MODELS}, "").models, ids=lambda model: model.name
)
def test_a_known_models_environment_accepts_its_arguments(model, smolvlm):
    code = MODEL + ACCEPTS[model.engine]
    output = run_in(model.environment, "-c", code, model.model_dump_json(), smolvlm)
    assert output.endswith(f"torch.{model.dtype}\n")


def test_the_gpu_build_of_onnxruntime_also_embeds_on_a_cpu(study):
    assert "CUDAExecutionProvider" in run_in(
        "faces", "-c", "import onnxruntime; print(onnxruntime.get_available_providers())"
    )
    study.config["embedding"]["device"] = "auto"
    assert "Mean cosine" in study.snakemake("pairs")


def test_tensorflow_imports_beside_vllm_as_molmos_processor_needs():
    code = "import vllm.model_executor.models.molmo, tensorflow, triton; print('imported')"
    assert "imported" in run_in("transformers-4", "-c", code)
