"""The local engines against plain generation, on tiny instances of real architectures."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support.environments import cpu_build, run_in
from support.locations import REPOSITORY
from support.study import made_once, workflow_digest

SHARING = ["internvl", "llava_onevision1_5", "mllama", "qwen2_5_vl"]
VLLM_CPU, OLDER = cpu_build("vllm"), cpu_build("transformers-4")
CASES = {"transformers-torchvision": SHARING, OLDER: ["qwen2_5_vl", "remote"]}


@pytest.fixture(scope="module")
def tiny(orl):
    def folder_of(environment):
        def run(folder):
            run_in(environment, "-m", "support.tiny_models", folder, orl, *CASES[environment])

        return made_once(f"tiny models on {Path(environment).name}", run, workflow_digest())

    return folder_of


def assert_equals_plain_generation(result):
    for answer, plain in zip(result["engine"], result["plain"], strict=True):
        assert answer["text"] == plain["text"]
        assert answer["log_yes"] == pytest.approx(plain["log_yes"], abs=1e-4)
        assert answer["log_no"] == pytest.approx(plain["log_no"], abs=1e-4)

    # The comparison means something only if decoding went on, and the image made a difference.
    firsts = [plain["log_yes"][0] for plain in result["plain"]]
    assert max(len(plain["log_yes"]) for plain in result["plain"]) > 2
    assert firsts[:4] != pytest.approx(firsts[4:8], abs=0.01)


@pytest.mark.architectures
@pytest.mark.parametrize(
    ("environment", "architecture"),
    [(name, each) for name in CASES for each in CASES[name]],
    ids=os.path.basename,
)
def test_the_engine_equals_plain_generation(tiny, environment, architecture):
    result = json.loads((tiny(environment) / "answers.json").read_text())[architecture]
    assert_equals_plain_generation(result)
    assert result["shares"]
    assert result["engine"][1]["cached_tokens"] > 0


@pytest.mark.architectures
@pytest.mark.parametrize("environment", CASES, ids=os.path.basename)
def test_hooks_find_every_layer_encode_each_picture_once_and_change_no_answer(
    tiny, environment, orl
):
    names, folder = CASES[environment], tiny(environment)
    entries = [
        {"checkpoint": str(folder / name), "device": "cpu", "trust_remote_code": name == "remote"}
        for name in names
    ]
    output = run_in(environment, "-m", "support.hooked", json.dumps(entries), orl)
    for name, found in zip(names, json.loads(output.splitlines()[-1]), strict=True):
        layers = {"vision": 3} if name == "mllama" else {"vision": 2, "language": 3}
        assert found["layers"] == layers | {"pixels": 1, "projector": 1, "answer": 3}, name
        assert found["all differ"], name
        assert not found["encoded again"], name
        assert found["odds"] == pytest.approx([found["odds"][0]] * 3, abs=1e-4), name


@pytest.mark.vllm
def test_vllm_equals_plain_generation_on_qwens_architecture(tmp_path, orl):
    run_in(VLLM_CPU, "-m", "support.tiny_models", tmp_path, orl, "vllm")
    result = json.loads((tmp_path / "answers.json").read_text())["vllm"]
    assert_equals_plain_generation(result)
    assert result["rendered"] == 4 + 2 + 1  # The second image takes two questions from the first.
    assert "left the question out of the prompt" in result["misread"]


@pytest.mark.vllm
def test_the_gpu_benchmark_times_vllm_at_a_tiny_size():
    assert re.search(r"takes [\d.]+ minutes on vLLM", run_in(VLLM_CPU, "-m", "benchmarks.gpu_vllm"))


@pytest.mark.architectures
def test_make_bench_runs_the_gpu_benchmark_on_llama_and_qwen():
    command = [sys.executable, "-m", "benchmarks", "gpu"]
    output = subprocess.check_output(command, cwd=REPOSITORY, text=True)
    assert re.findall(r"(Llama|Qwen)\S+ in \w+\. In its self-test", output) == ["Llama", "Qwen"]


@pytest.fixture(params=["llama", "qwen", "llava"])
def benchmarked(request):
    """An architecture's environment, and the argument that names it to the benchmark."""
    if request.param == "llava":
        return OLDER, request.getfixturevalue("authors_files")
    return "transformers-torchvision", request.param


@pytest.mark.architectures
def test_the_kernels_for_a_gpu_change_no_answer(benchmarked, tmp_path):
    environment, argument = benchmarked
    output = run_in(environment, "-m", "support.gpu_kernels", tmp_path, argument)
    assert float(output.splitlines()[-1]) < 1e-5


@pytest.mark.architectures
def test_the_gpu_benchmark_finds_each_picture_encoded_once_and_passes_shared(benchmarked):
    environment, argument = benchmarked
    output = run_in(environment, "-m", "benchmarks.gpu", argument)
    counts = re.findall(r"(\d+) times for (\d+)", output)[:2]
    (tower_passes, pictures), (text_passes, groups) = (map(int, pair) for pair in counts)
    assert tower_passes == pictures
    assert text_passes < groups / 2
    assert float(re.search(r"at most (\S+) from one pass per question", output)[1]) < 1e-4
