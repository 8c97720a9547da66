"""What a table of pairs is made of, and what its audit found."""

import polars as pl

from faceprobe.core.grids import aligned
from faceprobe.datasets.pair_lists import images_of
from faceprobe.pairs.setups import PUBLISHED
from faceprobe.tables.schemas import ALL, CHECKS, MATCHED, ORDINARY_SETUPS, UNFLAGGED, in_all

NEAR_ENOUGH = 0.02
# The rows of the composition that count pairs.
ALL_PAIRS, CLEAN_PAIRS = "Pairs", "Unflagged"
FLAGGED_PAIRS = {check: f"Flagged {check}" for check in CHECKS}


def _holds(column: str, check: str) -> pl.Expr:
    """Selects the pairs whose list in `column`, `checks` or `flags`, names this check."""
    return pl.col(column).str.contains(rf"\b{check}\b").fill_null(False)


def checks_made(pairs: pl.DataFrame) -> dict[str, int]:
    """Counts the pairs that each check was made on. One that was never made is left out."""
    counts = {check: pairs.filter(_holds("checks", check)).height for check in CHECKS}
    return {check: count for check, count in counts.items() if count}


def summary(pairs: pl.DataFrame) -> str:
    return "\n".join([aligned(composition(pairs)), *warnings(pairs)])


def composition(pairs: pl.DataFrame) -> list[list[str]]:
    """Returns a header and a row for each measure, with a cell for each setup and one for all."""
    setups = {setup: part for (setup,), part in pairs.partition_by("setup", as_dict=True).items()}
    parts = [*setups.values(), pairs.filter(in_all(pairs))]
    columns = [_describe(part, pairs) for part in parts]
    rows = [["", *setups, ALL]]
    for measure in columns[-1]:
        rows.append([measure, *(column[measure] for column in columns)])
    return rows


def _describe(part: pl.DataFrame, pairs: pl.DataFrame) -> dict[str, str]:
    """Returns the cells that describe a part of the pairs, by the name of each measure.

    The values of a matched column come from all `pairs`, so that every part has the same measures.
    """

    def count(condition: pl.Expr) -> int:
        return part.filter(condition).height

    people = images_of(part)["identity"]
    cosine = part.select(pl.col("cosine").mean()).item()
    cells = {
        ALL_PAIRS: str(part.height),
        "People": "n/a" if people.has_nulls() else str(people.n_unique()),
        "Mean cosine": "n/a" if cosine is None else f"{cosine:.2f}",
    }
    for check in CHECKS:
        flagged, made = count(_holds("flags", check)), count(_holds("checks", check))
        cells[FLAGGED_PAIRS[check]] = f"{flagged} of {made}" if made or flagged else "not checked"
    cells[CLEAN_PAIRS] = str(count(UNFLAGGED))
    for column in (name for name in pairs.columns if name.startswith(MATCHED)):
        values = pairs[column].drop_nulls().unique().sort()
        for value in ["1"] if set(values) <= {"0", "1"} else values:
            share = count(pl.col(column) == value) / part.height
            cells[f"{column.removeprefix(MATCHED)} = {value}"] = f"{share:.0%}"
    return cells


def warnings(pairs: pl.DataFrame) -> list[str]:
    """Returns sentences on cosines out of reach, flagged pairs, and checks that were not made."""
    return [*_cosine_warnings(pairs), *_flag_warnings(pairs), *_unmade_check_warnings(pairs)]


def _flag_warnings(pairs: pl.DataFrame) -> list[str]:
    """Returns a warning that counts the flagged pairs by cause, if any is flagged."""
    flagged = pairs["flags"].is_not_null().sum()
    if not flagged:
        return []
    few_images = pairs.filter(flags="few_images").height
    several_faces = pairs.filter(_holds("flags", "several_faces")).height
    causes = {
        "as a likely label error or copy": flagged - few_images - several_faces,
        "for a photograph with several faces": several_faces,
        "for having too few images to tell": few_images,
    }
    why = ", and ".join(f"{count:,} {cause}" for cause, count in causes.items() if count)
    sentences = [f"Warning: {flagged:,} of {pairs.height:,} pairs are flagged: {why}."]
    if "ready-made" in pairs["strategy"]:
        if pairs.select(_holds("flags", "misfit").any()).item():
            sentences.append("Pose or age alone can raise a flag.")
        sentences.append("They all stay in.")
    elif flagged > few_images and {"extremes", "published"} & set(pairs["strategy"]):
        sentences.append("Set `pairs.strategy: verified` to avoid them.")
    return [" ".join(sentences)]


def _unmade_check_warnings(pairs: pl.DataFrame) -> list[str]:
    """Returns sentences on the checks that the audit could not make on every pair."""
    made = checks_made(pairs)
    if pairs["checks"].is_null().all():
        return ["The pairs were not audited for label errors or copies."]
    unmade = {check: pairs.height - made.get(check, 0) for check in CHECKS}
    if "several_faces" not in made:
        del unmade["several_faces"]  # Only ArcFace's detector counts faces.
    listed = ", ".join(f"{check} on {count:,}" for check, count in unmade.items() if count)
    if not listed:
        return []
    notes = [f"Checks not made, of {pairs.height:,} pairs: {listed}."]
    if "verified" in pairs["strategy"] and (unmade["copy"] or unmade["split_identity"]):
        notes.append("Warning: without those checks, some pairs may be mislabelled or copies.")
    return notes


def too_few_ordinary(pairs: pl.DataFrame, wanted: int) -> str | None:
    """Returns a warning if fewer ordinary pairs of each kind were drawn than were wanted."""
    if (drawn := pairs.filter(setup=ORDINARY_SETUPS[0]).height) >= wanted:
        return None
    return (
        f"Warning: only {drawn:,} ordinary pairs of each kind could be drawn, fewer than the "
        f"{wanted:,} of `pairs.ordinary`. No other unflagged images are left. A lower "
        "`pairs.per_setup` leaves more of them."
    )


def _cosine_warnings(pairs: pl.DataFrame) -> list[str]:
    """Returns a warning if a setup of the strategy `published` misses the paper's mean cosine."""
    drawn = pairs.filter(strategy="published").group_by("setup", maintain_order=True)
    missed = [
        f"{setup} has {mean:.2f} for the paper's {PUBLISHED[setup]:.2f}"
        for setup, mean in drawn.agg(pl.col("cosine").mean()).drop_nulls().rows()
        if setup in PUBLISHED and abs(mean - PUBLISHED[setup]) > NEAR_ENOUGH
    ]
    if not missed:
        return []
    return [f"Warning: these images cannot reach the paper's mean cosines: {'; '.join(missed)}."]
