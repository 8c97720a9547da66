"""SmolVLM-256M on the CPU: against its arithmetic floor, and beside a busy process."""

import subprocess
import sys
from collections import Counter
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import torch

from benchmarks.arithmetic import FlopCount, matmul_rate
from benchmarks.running import WORK
from benchmarks.study import asked, loaded, requests_of, wording
from benchmarks.timing import measured, timed
from faceprobe.inference.asker import Asker
from faceprobe.inference.engine import Picture, PromptGroup

PAIRS, THROUGH_ASK = 6, 20
WORDY = "Describe these two people in great detail, and compare them."
KINDS = {
    "mm": "matrix products",
    "linear": "matrix products",
    "attention": "attention",
}  # By how an operation is named.


def main(scratch: Path, launcher: str) -> None:
    asker = loaded(scratch)
    engine: Any = asker.engine
    count = FlopCount(engine.model, lambda tower, patches: tower.num_hidden_layers * patches)

    rate = partial(matmul_rate, "cpu", torch.float32, seconds=2)  # A shared machine's drifts.
    rates = [rate()]
    alone, _ = asked(asker, requests_of(range(PAIRS)))
    flops = count.flops / PAIRS
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            beside, _ = asked(asker, requests_of(range(PAIRS, 2 * PAIRS)))
        finally:
            busy.kill()
    print(f"  Beside one busy process it is {beside / alone:.2f} times slower.", flush=True)
    count_passes(asker, count)
    rates.append(rate())
    whole = through_ask(scratch, launcher)
    floor = flops / fmean([*rates, rate()])
    print(
        f"  A pair is {flops / 1e9:.0f} GFLOP, or {floor:.1f} s at best. The engine takes "
        f"{alone / PAIRS / floor:.2f} times that, and `faceprobe ask` on {THROUGH_ASK} pairs "
        f"{whole / THROUGH_ASK / floor:.2f} times, with its start and its self-test."
    )
    profile(engine, asker.lookup.pictures.shown([f"{4 * PAIRS}.jpg"]))


def count_passes(asker: Asker, count: FlopCount) -> None:
    """Prints the passes of the text model for a pair, in batches and one pair at a time."""
    engine: Any = asker.engine
    pictures = asker.lookup.pictures.shown([f"{number}.jpg" for number in range(2 * PAIRS)])
    for kind, prompt in {"short": wording().identity, "wordy": WORDY}.items():
        pairs = zip(pictures, [*pictures[1:], pictures[0]], strict=True)
        groups = [PromptGroup(pair, [prompt]) for pair in pairs]
        passes = []
        for answer, asked_groups in (engine.answer, groups), (engine.answer_apart, groups[:2]):
            count.reset()
            answer(asked_groups)
            passes.append(count.text_passes / len(asked_groups))
        print(f"  A {kind} answer takes {passes[0]:.2f} passes a pair, and {passes[1]:.0f} alone.")


def through_ask(scratch: Path, launcher: str) -> float:
    rows = "".join(f"{2 * n}.jpg,{2 * n + 1}.jpg,true\n" for n in range(THROUGH_ASK))
    (scratch / "pairs.csv").write_text(f"image_a,image_b,same_identity\n{rows}")
    if not (scratch / "work").exists():
        (scratch / "work").symlink_to(WORK)
    files = "--pairs=pairs.csv", "--image-root=.", "--out=answers.csv", "--store=asked"
    command = launcher, "-m", "faceprobe", "ask", "--model=smolvlm-256m", *files
    return measured(*command, cwd=scratch)[0]


def profile(engine: Any, pictures: list[Picture]) -> None:
    """Where one image's time goes on one core."""
    torch.set_num_threads(1)
    engine.threaded = False  # The profiler sees only this thread.
    scene = PromptGroup(pictures, requests_of(range(1))["request"][:50].to_list())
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
    main(Path(sys.argv[1]), sys.argv[2])
