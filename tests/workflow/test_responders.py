"""Sampled models, ratings, confidence, series and panels, from a config to the report."""

import math
import random

import polars as pl
import pytest

from faceprobe.inference.server_engine.checks import REPEATS
from faceprobe.inference.startup import ASKED_AGAIN
from faceprobe.report.figures.curves import series
from support.stub_server import completion, step
from support.written import scored_in


def sampled(_, request):
    """By its seed alone, in the form that the prompt asks for."""
    draw, prompt = (
        random.Random(request.get("seed")),
        request["messages"][-1]["content"][-1]["text"],
    )
    if "one number" in prompt:
        rating = draw.choice("26")
        odds = {"2": math.log(0.25), "6": math.log(0.75)}
        return completion(rating, steps=[step(rating, **odds)])
    word = draw.choice(["Yes", "No"])
    return completion(f"{word}. Confidence: {draw.choice([60, 90])}%" if "sure" in prompt else word)


def test_seeds_are_one_model_and_a_further_seed_is_all_that_is_asked(wired, server):
    server.reply = sampled
    sampling = {"temperature": 0.7, "seeds": [1, 2]}
    wired.config["models"] = [wired.served("eye") | {"sampling": sampling}]
    wired.config["controls"] = dict.fromkeys(["intervention", "swapped", "blank", "familiar"], True)
    wired.config["conditions"] = {"rated": {"scale": [1, 7]}, "sure": {"confidence": True}}
    wired.run_here("answers/eye")
    first, before = wired.answers("eye"), len(server.requests)
    asked = [each for each in server.requests if "seed" in each]
    assert {each["temperature"] for each in asked} == {0.7}
    assert len({each["seed"] for each in asked}) > 0.9 * len(asked)
    assert set(first.filter(condition="rated")["mean_rating"].round(9)) == {5}

    sampling["seeds"].append(3)
    wired.run_here()
    assert wired.answers("eye").filter(pl.col("seed") < 3).equals(first)
    checks = (1 + REPEATS) * ASKED_AGAIN  # A sampled model's noise has to be measured.
    assert len(server.requests) - before - checks == pytest.approx(before / 2, rel=0.2)
    metrics = pl.read_csv(wired.results / "metrics.csv").filter(setup="All", metric="accuracy")
    assert metrics["model"].to_list() == ["eye", "eye/seed-1", "eye/seed-2", "eye/seed-3"]
    assert metrics["value"][0] == pytest.approx(metrics["value"][1:].mean())
    assert set(pl.read_csv(wired.results / "calibration.csv")["confidence"].round(9)) == {0.6, 0.9}
    page = (wired.results / "report.html").read_text()
    assert "with temperature 0.7, top_p 1, and with each of the seeds 1, 2 and 3" in page
    assert "Decoding was" not in page
    assert "eye under " in (wired.results / "tables" / "calibration_setups.md").read_text()


def test_a_series_has_a_curve_and_a_panel_joins_it(wired):
    pairs = pl.read_parquet(wired.results / "pairs.parquet")
    keys = pl.col("same_identity").replace_strict({True: "s", False: "d"})
    trials = (pairs[n:].select("image_a", "image_b", keys=keys, pp=pl.lit(n)) for n in range(3))
    pl.concat(trials).write_csv(wired.path / "trials.csv")
    people = {"name": "people", "answers": "trials.csv", "absent": "not_shown"}
    people |= {"columns": {"text": "keys", "model": "pp"}, "codes": {"s": "same", "d": "different"}}
    steps = (wired.served(f"eye{n}") | {"series": "tuning", "step": n} for n in (100, 20))
    wired.config["models"] = [people, *steps]
    wired.run_here()
    metrics = pl.read_csv(wired.results / "metrics.csv").filter(setup="All", metric="accuracy")
    assert metrics.filter(model="people")["value", "n"].row(0) == (1, 9)
    assert "people/2" in metrics["model"]
    assert pl.read_csv(wired.results / "error_consistency.csv")["model"].to_list() == [
        "eye100",
        "eye20",
    ]
    assert pl.read_csv(wired.results / "tables" / "series.csv")["Step"].to_list()[:2] == [20, 100]
    assert (wired.results / "figures" / "training_curves_setups.png").exists()
    figure = series(scored_in(wired.results, wired.results / "pairs.parquet"))
    assert [panel.get_ylabel() for panel in figure.axes] == ["Accuracy (%)", "c"]  # It has no odds.
    assert wired.stale() == []
