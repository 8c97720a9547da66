"""Each local engine, killed at random moments, ends with the answers of an unbroken run."""

import random
import time

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from support.environments import VLLM_LIMITS, cpu_build
from support.study import QUICK, wait_for

SHORT_STEPS = VLLM_LIMITS | {"max_num_batched_tokens": 1024}  # So that few pairs make many chunks.
ON_VLLM = {"engine": "vllm", "environment": cpu_build("vllm"), "engine_args": SHORT_STEPS}
ON_VLLM |= {"processor": {}}  # The checkpoint's own files have QUICK's settings.
KILLS = 2


@pytest.mark.kills
@pytest.mark.parametrize(
    ("model", "controls", "questions"),
    [(QUICK, {"intervention": True}, 8), (QUICK | ON_VLLM, {"swapped": True}, 25)],
    ids=["transformers", "vllm"],
)
def test_kills_at_random_moments_change_no_answer(
    study, vllm_on_the_cpu, small_smolvlm, model, controls, questions
):
    model = model | {"checkpoint": small_smolvlm, "max_tokens": 3, "rehearse": False}
    rows = [f"s{person}/1.pgm,s{person}/2.pgm,1" for person in range(1, 6)]
    (study.path / "p.csv").write_text("\n".join(["image_a,image_b,same_identity", *rows]))
    study.config |= {"models": [model], "controls": controls}
    study.config["probes"] = {"question_count": questions}

    def ask(name):
        files = "--pairs=p.csv", "--image-root=faces", f"--store={name}", f"--out={name}.parquet"
        return "faceprobe", "ask", "--model=quick", "--configfile=config.yaml", *files

    def chunks():
        return len(list(study.path.glob("killed/*/*.parquet")))

    study.run(*ask("whole"))
    for _ in range(KILLS):
        before, job = chunks(), study.start(*ask("killed"))
        wait_for(lambda before=before: chunks() > before, job, seconds=900)
        time.sleep(random.uniform(0, 1))
        assert job.poll() is None
        job.kill()
        job.communicate()
    before = chunks()
    study.run(*ask("killed"))
    assert chunks() > before
    whole, killed = (pl.read_parquet(study.path / f"{n}.parquet") for n in ("whole", "killed"))
    assert_frame_equal(killed.drop("cached_tokens"), whole.drop("cached_tokens"), abs_tol=1e-3)
