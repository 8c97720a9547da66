"""Answers with the paper's counts must give the paper's tables."""

from pathlib import Path

import polars as pl
import pytest

from faceprobe.report.tables.paper import FIGURES
from support.answers import SETUPS, score

PRINTED = pl.read_csv(FIGURES, infer_schema=False)
MODELS = PRINTED["model"].unique(maintain_order=True).to_list()


def printed(table, model):
    return PRINTED.filter(table=table, model=model).row(0, named=True)


def agreements(says_same, incoherent, total):
    """Counts out of 50 that add up to `total`, with just the first `incoherent` against Eq. 2."""
    ranges = [
        ((0, 39) if same else (45, 50)) if i < incoherent else ((40, 50) if same else (0, 44))
        for i, same in enumerate(says_same)
    ]
    counts = [low for low, _ in ranges]
    for i, (low, high) in enumerate(ranges):
        counts[i] += max(0, min(high - low, total - sum(counts)))
    return counts if sum(counts) == total else None


def responses(model, setup):
    """Each of a setup's 50 pairs as (says same, questions agreed)."""
    right = round(float(printed("accuracy", model)[setup]) / 2)
    yes = right if setup.startswith("Same") else 50 - right
    incoherent = round(50 - float(printed("coherence", model)[setup]) / 2)
    if (model, setup) == ("Llama", "SameSim"):
        incoherent = 23
    # Of 2,500 comparisons, the most that rounds to the printed mean without passing it by 0.03.
    total = int(float(printed("agreement", model)[setup]) * 25 + 0.75)
    for says_same in [True] * yes + [False] * (50 - yes), [False] * (50 - yes) + [True] * yes:
        if counts := agreements(says_same, incoherent, total):
            return list(zip(says_same, counts, strict=True))
    raise AssertionError(f"No answers give the paper's {model} {setup}")


@pytest.fixture
def tables(faceprobe):
    said = {
        model: [
            (setup, "Yes." if same else "No.", agreed)
            for setup in SETUPS
            for same, agreed in responses(model, setup)
        ]
        for model in MODELS
    }
    score(faceprobe, said)
    return {
        path.stem: pl.read_csv(path, infer_schema=False).rows_by_key(
            "Model", unique=True, named=True
        )
        for path in Path("out/tables").glob("*.csv")
        if path.stem in ("accuracy", "agreement", "coherence", "bias")
    }


def test_the_papers_counts_give_its_tables(tables):
    for model in MODELS:
        for column in [*SETUPS, "All"]:
            for table in "accuracy", "agreement":
                assert tables[table][model][column] == printed(table, model)[column], (table, model)
            cell, row = printed("coherence", model)[column], tables["coherence"][model]
            if model == "Llama":
                cell = {"SameSim": "54.0", "All": "81.5"}.get(column, cell)
            assert row[column] == cell, model
            if column != "All":
                assert int(row[f"{column} incoherent"]) == 50 - float(cell) / 2
        for column, metric in zip(
            ["H", "FA", "d′", "c"],
            ["hit_rate", "false_alarm_rate", "d_prime", "criterion"],
            strict=True,
        ):
            assert tables["bias"][model][column] == printed(metric, model)["All"], model
    labels = [tables["bias"][model]["Bias"] for model in MODELS]
    assert "| 54.0 (23) |" in Path("out/tables/coherence.md").read_text()
    assert labels == ["Yes-bias", "No-bias", "Yes-bias", "No-bias", "No-bias"]


def test_eq_2_forbids_llamas_samesim_cell():
    """Always "different", at any agreement that prints as 93.5%, needs 23 incoherent pairs."""
    assert printed("coherence", "Llama")["SameSim"] == "100.0"
    for total in 2337, 2338:
        assert min(n for n in range(51) if agreements([False] * 50, n, total)) == 23
