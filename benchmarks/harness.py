"""The paper's probes on SmolVLM-256M, against lmms-eval on a sample of the same prompts."""

import json
import sys
from pathlib import Path

import polars as pl

from benchmarks.running import LMMS_EVAL, run
from benchmarks.study import asked, loaded, requests_of
from faceprobe.inference import downloads

# Tiles an image: the pairs that faceprobe answers, and lmms-eval's questions and batch sizes.
SETTINGS = {1: (10, 16, [1, 4, 16]), 17: (1, 2, [1, 2])}


def compare(scratch: Path, tiles: int) -> None:
    pairs, sample, batches = SETTINGS[tiles]
    asker = loaded(scratch, processor={"do_image_splitting": tiles > 1})
    requests = requests_of(range(pairs))
    ours, answers = asked(asker, requests)
    prompts = requests.hstack(answers.select("text")).select("images", "request", "text")
    job = {
        "checkpoint": str(downloads.files(asker.lookup.checkpoint)),
        "split": tiles > 1,
        "max_tokens": asker.lookup.model.max_tokens,
        "batches": batches,
        "attribute": prompts[: 100 : 100 // sample][:sample].to_dicts(),
        "identity": prompts.filter(pl.col("images").list.len() == 2)[:1].to_dicts(),
    }
    del asker
    (scratch / "job.json").write_text(json.dumps(job))
    run(LMMS_EVAL, "lmms_eval_side", scratch)
    theirs = json.loads((scratch / "result.json").read_text())
    scaled = 100 * theirs["attribute"] + theirs["identity"]
    print(
        f"  {tiles} tiles: {ours / pairs:.1f} s a pair. lmms-eval: {scaled:.0f} s, scaled from "
        f"{sample + 1} prompts with the same answers, at batch {theirs['batch']}. "
        f"{scaled / (ours / pairs):.1f} times faster."
    )


if __name__ == "__main__":
    for tiles in SETTINGS:
        compare(Path(sys.argv[1]), tiles)
