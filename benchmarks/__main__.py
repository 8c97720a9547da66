"""`make bench`: each benchmark in a process of its own, in the environment that it needs."""

import os
import sys
import tempfile

from benchmarks.running import LMMS_EVAL, LMMS_EVAL_ON_VLLM, built, run

ENVIRONMENTS = {
    "harness": "transformers",
    "floor": "transformers",
    "host": "tests/envs/vllm-cpu",
    "architectures": "transformers-4",
    "conditions": "transformers",
    "embedding": "faces-cpu",
    "editing": None,
    "selection": None,
    "scoring": None,
    "store": None,
    "rerun": None,
    "gpu": "transformers",
}

names = sys.argv[1:] or list(ENVIRONMENTS)
if unknown := [name for name in names if name not in ENVIRONMENTS]:
    sys.exit(f"There is no benchmark {unknown[0]}. Choose from: {', '.join(ENVIRONMENTS)}.")
if "harness" in names:
    for each in LMMS_EVAL, LMMS_EVAL_ON_VLLM:
        built(each)  # Only this process has the installer.
print(f"{os.cpu_count()} cores")
for name in names:
    print(f"\n{name}", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        if name == "editing" or (ENVIRONMENTS[name] and name != "gpu"):
            run(None, "inputs", scratch)
        if name == "harness":
            run(LMMS_EVAL_ON_VLLM, "harness_vllm", scratch)
        run(ENVIRONMENTS[name], name, scratch)
