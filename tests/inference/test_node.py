"""What a job says of a node that cannot run it. The GPUs are made up."""

import os

import pytest

from faceprobe.config.study import validate
from faceprobe.core.errors import UserError
from faceprobe.inference.memory import gpu_memory_gb
from faceprobe.inference.node import require_node


def model(**changes):
    return validate({"models": [{"name": "Qwen2.5-VL-7B"} | changes]}, "").models[0]


@pytest.fixture
def program(tmp_path, monkeypatch):
    """A node whose only programs are those that a test gives it."""
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CC", raising=False)

    def install(name, output=""):
        (tmp_path / name).write_text(f"#!/bin/sh\necho '{output}'\n")
        (tmp_path / name).chmod(0o755)

    return install


@pytest.fixture
def gpu(monkeypatch):
    def install(name, capability):
        monkeypatch.setattr("torch.cuda.is_available", lambda: True)
        monkeypatch.setattr("torch.cuda.get_device_name", lambda: name)
        monkeypatch.setattr("torch.cuda.get_device_capability", lambda: capability)
        monkeypatch.setattr("torch.cuda.get_arch_list", lambda: ["sm_75", "sm_90", "sm_100"])

    return install


@pytest.mark.parametrize(
    ("build", "driver", "message"),
    [
        (
            "13.0",
            "550.54.15",
            "is 550.54.15, and CUDA 13 needs 580 or later. Set `cluster.cuda: 12`",
        ),
        ("12.9", "470.82", "is 470.82, and CUDA 12 needs 525 or later. Choose other nodes"),
        ("13.0", "580.65", "580.65, is new enough"),
        ("13.0", None, "nvidia-smi finds none either"),
        (None, "580.65", "Its build has no CUDA"),
    ],
)
def test_a_missing_gpu_is_explained_by_the_driver(program, monkeypatch, build, driver, message):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    monkeypatch.setattr("torch.version.cuda", build)
    if driver:
        program("nvidia-smi", driver)
    with pytest.raises(UserError, match=message):
        require_node(model())


def test_an_old_gpu_is_named_with_its_generation(program, gpu):
    program("gcc")
    gpu("Tesla V100", (7, 0))
    with pytest.raises(UserError, match=r"V100 has compute capability 7\.0, .* needs 7\.5"):
        require_node(model(dtype="float16"))
    gpu("Tesla T4", (7, 5))
    require_node(model(dtype="float16"))
    with pytest.raises(UserError, match=r"T4 has compute capability 7\.5, .*`dtype: float16`"):
        require_node(model())


def test_vllm_alone_needs_a_c_compiler_and_pythons_headers(program, gpu, monkeypatch, tmp_path):
    gpu("H100", (9, 0))
    require_node(model(engine="transformers"))
    with pytest.raises(UserError, match="has no gcc or clang"):
        require_node(model())
    program("clang")
    monkeypatch.setattr("sysconfig.get_path", lambda _: tmp_path)
    with pytest.raises(UserError, match=r"Python\.h .* Python 3\.\d+\.\d+ on this node lacks it"):
        require_node(model())


def test_only_this_jobs_gpu_memory_counts(program):
    program("nvidia-smi", f"{os.getpid()}, 2048\n0, 9000")
    assert gpu_memory_gb() == 2


WHOLE = "GPU 0: NVIDIA H100 (UUID: GPU-aaaa-1)\nGPU 1: NVIDIA H100 (UUID: GPU-bbbb-2)"
SLICED = "GPU 0: NVIDIA A100-SXM4-80GB (UUID: GPU-aaaa-1)\n  MIG 3g.40gb  Device  0: (UUID: MIG-cc)"


@pytest.mark.parametrize(
    ("listing", "given", "numbers"),
    [
        (WHOLE, "GPU-bbbb-2,GPU-aaaa", "1,0"),
        (WHOLE, "1", "1"),
        (SLICED, "MIG-cc", "0"),
        (f"{SLICED}\n  MIG 3g.40gb  Device  1: (UUID: MIG-dd)", "MIG-dd", None),
        (WHOLE, "GPU-ffff", None),
    ],
)
def test_vllm_gets_its_gpus_by_number_and_never_another_jobs_slice(
    program, gpu, monkeypatch, listing, given, numbers
):
    program("gcc")
    program("nvidia-smi", listing)
    gpu("H100", (9, 0))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", given)
    monkeypatch.setenv("CUDA_DEVICE_ORDER", "FASTEST_FIRST")
    require_node(model(engine="transformers"))
    assert os.environ["CUDA_VISIBLE_DEVICES"] == given
    if not numbers:
        with pytest.raises(UserError, match=f"no number stands for just {given}"):
            require_node(model())
        return
    require_node(model())
    assert os.environ["CUDA_VISIBLE_DEVICES"] == numbers
    assert (os.environ["CUDA_DEVICE_ORDER"] == "PCI_BUS_ID") == (given != numbers)
