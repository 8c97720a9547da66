"""The paper's probes on SmolVLM-256M with one tile, against the arithmetic floor."""

import sys
from collections import Counter
from pathlib import Path
from statistics import fmean
from typing import Any

import torch

from benchmarks.arithmetic import FlopCount, matmul_rate
from benchmarks.study import asked, loaded, requests_of
from benchmarks.timing import timed
from faceprobe.inference.engine import Picture, Scene

ROUNDS, PAIRS = 2, 4
KINDS = ("linear", "attention", "gelu")


def main(scratch: Path) -> None:
    asker = loaded(scratch)
    engine: Any = asker.engine
    vision = engine.model.config.vision_config
    patches = (vision.image_size // vision.patch_size) ** 2
    vision_attention = 4 * patches**2 * vision.hidden_size * vision.num_hidden_layers
    count = FlopCount(engine.model)

    # The rate is taken between the rounds, since a shared machine's drifts.
    seconds, rates = 0.0, [matmul_rate("cpu", torch.float32)]
    for start in range(0, ROUNDS * PAIRS, PAIRS):
        seconds += asked(asker, requests_of(range(start, start + PAIRS)))[0]
        rates.append(matmul_rate("cpu", torch.float32))
    flops, seconds = (
        sum(count.counts) / (ROUNDS * PAIRS) + 2 * vision_attention,
        seconds / ROUNDS / PAIRS,
    )
    floor = flops / fmean(rates)
    print(
        f"  A pair is {flops / 1e9:.0f} GFLOP, or {floor:.1f} s at {fmean(rates) / 1e9:.0f} "
        f"GFLOP/s. It took {seconds:.1f} s: {seconds / floor:.2f} times the floor."
    )
    profile(engine, asker.pictures.shown([f"{2 * ROUNDS * PAIRS}.jpg"]))


def profile(engine: Any, pictures: list[Picture]) -> None:
    """Where one image's time goes on one core."""
    torch.set_num_threads(1)
    scene = Scene(pictures, requests_of(range(1))["request"][:50].to_list())
    with torch.profiler.profile() as profiler:
        seconds, _ = timed(lambda: engine.answer([scene]))
    shares = Counter[str]()
    for operation in profiler.key_averages():
        kind = next((kind for kind in KINDS if kind in operation.key), "other operations")
        shares[kind] += operation.self_cpu_time_total / 1e4 / seconds
    print(
        "  Of the time: "
        + ", ".join(f"{kind} {share:.0f}%" for kind, share in shares.most_common())
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
