"""From a manifest and its vectors to the table of pairs."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from faceprobe.config.data import Pairs
from faceprobe.core.errors import UserError
from faceprobe.core.progress import say
from faceprobe.datasets.pair_lists import pair_id
from faceprobe.embedding.vectors import Floats
from faceprobe.pairs.audit import Auditor
from faceprobe.pairs.pool import Indices, Pool, codes, matched_columns
from faceprobe.pairs.quartets import Colours, Quartets
from faceprobe.pairs.setups import Setup, goes_by_cosine, setups_of
from faceprobe.pairs.walk import Pick, Quota, Shortfall, Walk
from faceprobe.tables.schemas import MATCHED, PAIRS


def select_pairs(
    manifest: pl.DataFrame,
    vectors: Floats,
    settings: Pairs,
    auditor: Auditor,
    is_excluded: Callable[[str], bool] = lambda _: False,
) -> pl.DataFrame:
    """Fills the strategy's setups from the manifest, adds the ordinary pairs, and returns all.

    `is_excluded` takes a pair's id. The columns of cosines and of the audit are left empty.
    """
    # A pair has one value of a column only if its images agree on it, so balancing also matches.
    matched = matched_columns(manifest, [*settings.match, *settings.balance])
    pool = Pool.of(manifest, vectors, matched)
    images = manifest["image"].to_list()
    avoids_flags = _avoids_flags(settings)

    def unflagged(first: int, second: int) -> bool:
        pair = images[first], images[second]
        return not (is_excluded(pair_id(*pair)) or auditor.flags_any(*pair))

    def allowed(first: int, second: int) -> bool:
        pair = images[first], images[second]
        if is_excluded(pair_id(*pair)):
            return False
        if settings.strategy == "published":
            return bool(pool.identity[first] == pool.identity[second]) or not auditor.is_copy(*pair)
        return not (avoids_flags and auditor.flags_any(*pair))

    rows = np.flatnonzero(~auditor.suspect_images) if avoids_flags else np.arange(manifest.height)
    # A cell holds the images that agree on every balanced column.
    cell_of_row = codes(manifest, matched_columns(manifest, settings.balance))
    cells = [rows[cell_of_row[rows] == code] for code in np.unique(cell_of_row[rows])] or [rows]
    setups = setups_of(settings, images)
    by_cosine = {setup.name for setup in setups if goes_by_cosine(setup)}
    try:
        picks = _fill_balanced(pool, setups, cells, allowed, settings)
    except Shortfall as shortfall:
        raise _shortfall_error(pool, rows, shortfall, auditor, settings) from None
    pairs_per_cell = np.bincount(
        cell_of_row[[pick.first for pick in picks]], minlength=cell_of_row.max() + 1
    )
    if settings.equal_groups and np.ptp(pairs_per_cell) > len({pick.setup for pick in picks}):
        say("Warning: some groups of `pairs.balance` ran short, so they are not equal.")
    if settings.ordinary:
        clean = ~auditor.suspect_images
        quotas = [
            Quota(np.flatnonzero(clean & (cell_of_row == code)), count)
            for code, count in enumerate(pairs_per_cell)
            if count
        ]
        colours = Colours(manifest, auditor.image_root)
        picks += Quartets(pool, colours, unflagged, picks, settings).draw(quotas)
    return _pairs_table(picks, manifest, matched, by_cosine)


def _avoids_flags(settings: Pairs) -> bool:
    return settings.strategy == "verified" or settings.skip_flagged


def _pairs_table(
    picks: Sequence[Pick], manifest: pl.DataFrame, matched: Sequence[str], by_cosine: set[str]
) -> pl.DataFrame:
    """Returns a row for each pick. `by_cosine` names the setups that were chosen by cosine."""
    a = manifest[[pick.first for pick in picks]]
    b = manifest[[pick.second for pick in picks]]
    table = pl.DataFrame(
        {
            "pair_id": list(map(pair_id, a["image"], b["image"])),
            "setup": [pick.setup for pick in picks],
            "image_a": a["image"],
            "image_b": b["image"],
            "same_identity": a["identity"] == b["identity"],
            "identity_a": a["identity"],
            "identity_b": b["identity"],
            "by_cosine": [pick.setup in by_cosine for pick in picks],
        }
        | {MATCHED + column: a[column] for column in matched}
    )
    return pl.concat([pl.DataFrame(schema=PAIRS.columns), table], how="diagonal")


def _fill_balanced(
    pool: Pool,
    setups: Sequence[Setup],
    cells: list[Indices],
    allowed: Callable[[int, int], bool],
    settings: Pairs,
) -> list[Pick]:
    """Fills the setups so that all take the same number of pairs from any one cell of rows.

    When a cell runs short, its limit is lowered and the walk starts again, so that other cells make
    up for it. Raises Shortfall once the limits together cannot fill a setup.
    """
    cells = sorted(cells, key=len)  # A rare cell chooses first, while people are under their cap.
    weights = np.array([1 if settings.equal_groups else len(cell) for cell in cells])
    limits = np.full(len(cells), settings.per_setup)
    while True:
        counts = apportioned(settings.per_setup, weights, limits)
        try:
            walk = Walk(pool, allowed, settings.max_per_identity, settings.strategy == "verified")
            return walk.fill(setups, list(map(Quota, cells, counts.tolist())))
        except Shortfall as shortfall:
            count = counts[shortfall.quota]
            # Each pair that a cell gives up frees at most one pair's images in every setup.
            limits[shortfall.quota] = count - max(1, (count - shortfall.taken) // len(setups))
            if limits.sum() < settings.per_setup:
                shortfall.taken += settings.per_setup - count
                raise


def apportioned(total: int, weights: Indices, limits: Indices) -> Indices:
    """Splits `total` in proportion to the weights by Sainte-Laguë's rule, within the limits."""
    counts = np.zeros_like(weights)
    for _ in range(total):
        counts[np.where(counts < limits, weights / (2 * counts + 1), -1).argmax()] += 1
    return counts


def _shortfall_error(
    pool: Pool, rows: Indices, shortfall: Shortfall, auditor: Auditor, settings: Pairs
) -> UserError:
    """Returns the error for a setup that ran out of pairs, with the settings that could help."""
    setup = shortfall.setup
    avoids_flags = _avoids_flags(settings)
    remedies = ["Ask for fewer pairs (`pairs.per_setup`, --per-setup)"]
    if pool.stratum.any():
        remedies.append("match on fewer columns (`pairs.match`, --match)")
    if settings.balance:
        remedies.append("balance fewer columns (`pairs.balance`, --balance)")
    if settings.max_per_identity:
        remedies.append("raise `pairs.max_per_identity`")
    if settings.bands:
        remedies.append("widen its band")
    if avoids_flags:
        if auditor.settings.min_images > 2 and auditor.identities.few_images.any():
            remedies.append("keep people with only two images (`audit.min_images: 2`)")
        remedies.append(
            "loosen `audit.misfit_below`, `split_above`, `merged_below` or `copy_above`"
        )

    if avoids_flags:
        images = f"Of {len(pool.vectors):,} images, the {len(rows):,} unflagged ones"
        forbidden = "an image twice or a flagged pair"
    else:
        images = f"The {len(rows):,} images"
        forbidden = "an image twice"
    eligible = pool.count_eligible(rows, setup.same_identity)
    kind = "same" if setup.same_identity else "different"
    return UserError(
        f"Cannot fill {setup.name} with {settings.per_setup} pairs. {images} hold {eligible:,} "
        f"eligible {kind}-identity pairs, and only {shortfall.taken} could be taken without using "
        f"{forbidden}. {', '.join(remedies)} or add images."
    )
