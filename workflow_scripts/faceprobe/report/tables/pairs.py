"""The tables on the pairs themselves: what they hold, and how the embedder does on them."""

from functools import partial

import polars as pl

from faceprobe.pairs.summary import ALL_PAIRS, CLEAN_PAIRS, FLAGGED_PAIRS, checks_made, composition
from faceprobe.report.scored import Pool, Scored
from faceprobe.report.tables.cells import INTERVALS, Key
from faceprobe.report.tables.layout import Column, Layout
from faceprobe.report.tables.paper import about_the_setups, setup_columns
from faceprobe.report.text.phrases import of_a_group, of_checks, spaced
from faceprobe.tables.schemas import in_all


def _composition(scored: Scored) -> pl.DataFrame:
    (_, *setups), *lines = composition(scored.pairs)
    rows = [
        (setup, measure, cell)
        for measure, *cells in lines
        for setup, cell in zip(setups, cells, strict=True)
    ]
    return pl.DataFrame(rows, ["setup", "measure", "text"], orient="row")


def _composition_columns(scored: Scored) -> list[Column]:
    """A check has a column only if it flagged a pair."""
    links: dict[str, Key] = {ALL_PAIRS: {}, CLEAN_PAIRS: {"flagged": "no"}}
    flags = set(scored.pairs["flags"].drop_nulls().str.join(";").item().split(";"))
    links |= {
        measure: {"flagged": check} for check, measure in FLAGGED_PAIRS.items() if check in flags
    }
    return [
        Column(
            _in_words(measure), {"measure": measure}, lambda row: row["text"], links.get(measure)
        )
        for measure in _composition(scored)["measure"].unique(maintain_order=True)
        if measure in links or measure not in FLAGGED_PAIRS.values()
    ]


def _in_words(measure: str) -> str:
    column, is_a_share, group = measure.partition(" = ")
    return f"Share {of_a_group(column, group)}" if is_a_share else spaced(measure)


def _composition_notes(scored: Scored) -> list[str]:
    if not (made := checks_made(scored.pairs)):
        return ["The pairs were not audited."]
    return [f"An audit checked pairs for {of_checks(made)}. A flag is only a suspicion."]


def _about_all(scored: Scored) -> str:
    sentence = f"On the study's {scored.pairs.height:,} pairs."
    if in_all(scored.pairs).all():
        return sentence
    return f'{sentence} "All" leaves out the ordinary ones.'


def _baseline_notes(scored: Scored) -> list[str]:
    pairs = scored.pairs
    thresholds = ", ".join(f"{value:.2f}" for value in pairs["threshold"].drop_nulls().unique())
    notes = [f'It says "same" from a cosine of {thresholds}, which was fitted to this dataset.']
    if "ready-made" not in pairs["strategy"]:
        notes.append(
            "Pairs chosen by their cosine are stacked against this embedder where they are hard, "
            "and so against any model that sees as it does."
        )
    return [*notes, INTERVALS]


COMPOSITION = Layout(
    "pairs",
    "What the setups hold",
    Pool.EVERY,
    _composition,
    _composition_columns,
    _composition_notes,
    labels={"Setup": "setup"},
    file="{name}",
    section="stimuli",
    is_folded=True,
    about_pairs=_about_all,
    row_link=lambda row: {"setup": row["setup"]},
)
TABLES = [
    COMPOSITION,
    Layout(
        "baseline",
        "The embedder as a baseline: accuracy (%)",
        Pool.SETUPS,
        lambda scored: scored["baseline"],
        partial(setup_columns, "accuracy"),
        _baseline_notes,
        labels={"Embedder": "model"},
        file=None,
        section="stimuli",
        is_folded=True,
        about_pairs=about_the_setups,
    ),
]
