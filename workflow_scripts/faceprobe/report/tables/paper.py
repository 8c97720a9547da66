"""Tables 1 to 4 in the paper's layout."""

from dataclasses import replace

import polars as pl

from faceprobe.analysis.reasons import Reason, reasons_of
from faceprobe.config.study import Scoring
from faceprobe.report.scored import Scored
from faceprobe.report.setups import main_setups
from faceprobe.report.tables.cells import (
    MISSING,
    Cell,
    Number,
    Table,
    in_unit,
    listed,
    marked,
)
from faceprobe.tables.schemas import ALL

ONE_KIND = {Reason.ALL_OF_ONE, Reason.ALL_OF_TWO}
BY_SETUP = {
    "accuracy": "Identity judgment accuracy (%)",
    "agreement": "Cross-image attribute agreement (%)",
    "coherence": "Identity-attribute coherence (%)",
}
OF_BIAS = {"hit_rate": "H", "false_alarm_rate": "FA", "d_prime": "d′", "criterion": "c"}
BIAS_NOTES = [
    "H is the hit rate, FA the false-alarm rate, and d′ the sensitivity.",
    'c is the criterion, below 0 for a bias to "same" and above 0 for a bias to "different".',
]


def bias_label(c: float | None) -> str:
    if c is None:
        return MISSING
    return "Yes-bias" if c < 0 else "No-bias" if c > 0 else "neutral"


def by_setup(scored: Scored, some: pl.DataFrame | None = None) -> str:
    """The pairs of a table that has a column for each setup. It may be of only `some` of them."""
    setups, pairs = scored.setups[ALL], scored.pairs if some is None else some
    sizes = {setup: pairs.filter(setup=setup).height for setup in setups}
    on = scored.on(ALL) if some is None else f"On {sum(sizes.values()):,} of {scored.which(ALL)}."
    if len(set(sizes.values())) > 1:
        return f"{on} {listed([f'{setup} has {size:,}' for setup, size in sizes.items()])}."
    return on + f" Each setup has {sizes[setups[0]]:,}." * (len(setups) > 1)


def paper_tables(
    metrics: pl.DataFrame, scored: Scored, some: pl.DataFrame | None = None
) -> list[Table]:
    """Those of all pairs keep the paper's bare cells, and give most warnings only in notes."""
    setups = [*main_setups(metrics["setup"]), ALL]
    metrics, pairs = metrics.filter(pl.col("setup").is_in(setups)), by_setup(scored, some)
    found = metrics.rows_by_key(["model", "setup", "metric"], named=True, unique=True)

    def table(
        name: str, title: str, columns: dict[str, tuple[str, str]], of: pl.DataFrame
    ) -> Table:
        models = of["model"].unique(maintain_order=True).to_list()
        rows: list[list[Cell]] = [
            [model, *(cell(model, *each) for each in columns.values())] for model in models
        ]
        keys = [{"model": m} for m in models], [{"setup": s} for s, _ in columns.values()]
        return Table(name, title, pairs, ["Model", *columns], rows, [], *keys)

    def cell(model: str, setup: str, metric: str) -> Number:
        if not (row := found.get((model, setup, metric))):
            return Number()
        number = marked(Number(in_unit(row["value"], percent=metric not in OF_BIAS)), row)
        is_bare = some is None and ONE_KIND.isdisjoint(reasons_of(row))
        return replace(number, mark="") if is_bare else number

    tables = []
    for name, title in BY_SETUP.items():
        columns = {setup: (setup, name) for setup in setups}
        if name == "accuracy" and "accuracy_mean_of_setups" in metrics["metric"]:
            columns["Mean of setups"] = ALL, "accuracy_mean_of_setups"
        tables.append(table(name, title, columns, metrics.filter(metric=name)))
    tables[-1] = with_incoherent(tables[-1], metrics, scored.scoring)
    columns = {label: (ALL, name) for name, label in OF_BIAS.items()}
    bias = table("bias", "Bias analysis", columns, metrics.filter(metric="criterion", setup=ALL))
    tables.append(with_bias_labels(bias, metrics, scored))
    return [replace(each, number=number) for number, each in enumerate(tables, 1)]


def with_incoherent(table: Table, metrics: pl.DataFrame, settings: Scoring) -> Table:
    counts = _values(metrics.filter(metric="incoherent"))

    def counted(cell: Cell, model: Cell, setup: str) -> Cell:
        found = counts.get((str(model), setup, "incoherent"))
        if not isinstance(cell, Number) or found is None or setup == ALL:
            return cell
        aside = f"({found:.0f})" if found else ""
        return replace(cell, aside=aside, numbers={"incoherent": f"{found:.0f}"})

    rows = [
        [model, *(counted(c, model, s) for c, s in zip(cells, table.header[1:], strict=True))]
        for model, *cells in table.rows
    ]
    notes = [
        f'"Same" is coherent at an agreement of {settings.tau_same * 100:g}% or more, '
        f'and "different" at {settings.tau_different * 100:g}% or less.',
        "Parentheses show the count of incoherent pairs, where there are any.",
    ]
    return replace(table, rows=rows, notes=notes + table.notes)


def with_bias_labels(table: Table, metrics: pl.DataFrame, scored: Scored) -> Table:
    criteria = metrics.filter(metric="criterion", setup=ALL)
    holds_zero = (pl.col("ci_low") <= 0) & (pl.col("ci_high") >= 0) & (pl.col("value") != 0)
    unproven, values = (
        set(criteria.filter(holds_zero)["model"]),
        dict(criteria["model", "value"].rows()),
    )
    rows = [
        [*row, bias_label(values.get(row[0])) + "‡" * (row[0] in unproven)] for row in table.rows
    ]
    notes = [
        *BIAS_NOTES,
        '"No-bias" means a bias toward no, and not the absence of one.',
        *["‡ The 95% interval of c holds 0, so no bias is shown."] * bool(unproven),
    ]
    if scored.which() != scored.which(ALL):
        notes.append(f"The scorecard's c is of {scored.which()}, and can differ even in its sign.")
    header, keys = [*table.header, "Bias"], [*table.column_keys, None]
    return replace(table, header=header, rows=rows, notes=notes + table.notes, column_keys=keys)


def _values(metrics: pl.DataFrame) -> dict[tuple[str, ...], float | None]:
    return {row[:-1]: row[-1] for row in metrics["model", "setup", "metric", "value"].rows()}
