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

PAIRS = 20
KINDS = {"mm": "linear layers", "attention": "attention"}  # By how an operation is named.


def main(scratch: Path) -> None:
    asker = loaded(scratch)
    engine: Any = asker.engine
    vision = engine.model.config.vision_config
    patches = (vision.image_size // vision.patch_size) ** 2
    vision_attention = 4 * patches**2 * vision.hidden_size * vision.num_hidden_layers
    count = FlopCount(engine.model)

    # The rate is taken between the batches, since a shared machine's drifts.
    samples: list[tuple[float, float]] = []

    def sample(_: object) -> None:
        samples.append(timed(lambda: matmul_rate("cpu", torch.float32, seconds=0.7)))

    whole, _ = asked(asker, requests_of(range(PAIRS)), sample)
    pauses, rates = zip(*samples, strict=True)
    flops, seconds = sum(count.counts) / PAIRS + 2 * vision_attention, (whole - sum(pauses)) / PAIRS
    floor = flops / fmean(rates)
    print(
        f"  A pair is {flops / 1e9:.0f} GFLOP, or {floor:.1f} s at {fmean(rates) / 1e9:.0f} "
        f"GFLOP/s. It took {seconds:.1f} s: {seconds / floor:.2f} times the floor."
    )
    profile(engine, asker.lookup.pictures.shown([f"{2 * PAIRS}.jpg"]))


def profile(engine: Any, pictures: list[Picture]) -> None:
    """Where one image's time goes on one core."""
    torch.set_num_threads(1)
    scene = Scene(pictures, requests_of(range(1))["request"][:50].to_list())
    with torch.profiler.profile() as profiler:
        seconds, _ = timed(lambda: engine.answer([scene]))
    shares = Counter[str]()
    for operation in profiler.key_averages():
        kind = next((KINDS[part] for part in KINDS if part in operation.key), "other operations")
        shares[kind] += operation.self_cpu_time_total / 1e4 / seconds
    print(
        "  Of the time: "
        + ", ".join(f"{kind} {share:.0f}%" for kind, share in shares.most_common())
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
