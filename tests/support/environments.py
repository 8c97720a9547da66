"""Running test code inside one of the pinned environments."""

import os
import subprocess

from faceprobe.environments.pinned import Environment
from support.locations import CACHE, REPOSITORY

VLLM_ON_THE_CPU = {
    "VLLM_HOST_IP": "127.0.0.1",
    "VLLM_CPU_KVCACHE_SPACE": "1",
    "VLLM_CPU_OMP_THREADS_BIND": "nobind",
    "VLLM_ENABLE_V1_MULTIPROCESSING": "0",
    "TORCHDYNAMO_DISABLE": "1",
}
# The CPU's default block of 128 tokens is longer than a prompt, and never cached.
VLLM_LIMITS = {"enforce_eager": True, "max_model_len": 1024, "block_size": 32}
# As it starts, vLLM would encode its largest image, and sample for 256 requests.
VLLM_LIMITS |= {"skip_mm_profiling": True, "max_num_seqs": 32}
CPU_BUILDS = {"vllm": "vllm-cpu", "transformers-4": "vllm-cpu-transformers-4"}


def cpu_build(name):
    return str(REPOSITORY / "tests" / "envs" / CPU_BUILDS[name])


def run_in(name, *arguments, cuda=13):
    environment = Environment(name, CACHE, cuda)
    environment.build()
    folders = REPOSITORY, REPOSITORY / "workflow_scripts", REPOSITORY / "tests"
    path = os.pathsep.join(map(str, folders))
    variables = {"PYTHONPATH": path, "USE_TF": "0", "HF_MODULES_CACHE": str(CACHE / "modules")}
    result = subprocess.run(
        [environment.folder / "bin" / "python", *arguments],
        env=os.environ | VLLM_ON_THE_CPU | variables,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout
