"""From a manifest and its vectors to the table of pairs."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from faceprobe.config.study import Pairs
from faceprobe.core.errors import UserError
from faceprobe.core.progress import say
from faceprobe.datasets.pair_lists import pair_id
from faceprobe.embedding.vectors import Floats
from faceprobe.pairs.audit import Auditor
from faceprobe.pairs.colours import Colours
from faceprobe.pairs.pool import Indices, Pool, codes, matched_columns
from faceprobe.pairs.quartets import Quartets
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
    # A pair has one value of a column only if its images agree on it, so balancing also matches.
    matched = matched_columns(manifest, [*settings.match, *settings.balance])
    pool = Pool.of(manifest, vectors, matched)
    images = manifest["image"].to_list()
    verified = settings.strategy == "verified" or settings.skip_flagged

    def unflagged(first: int, second: int) -> bool:
        pair = images[first], images[second]
        return not (is_excluded(pair_id(*pair)) or auditor.flags_any(*pair))

    def allowed(first: int, second: int) -> bool:
        pair = images[first], images[second]
        if is_excluded(pair_id(*pair)):
            return False
        if settings.strategy == "published":
            return bool(pool.identity[first] == pool.identity[second]) or not auditor.copy(*pair)
        return not (verified and auditor.flags_any(*pair))

    rows = np.flatnonzero(~auditor.suspect_images) if verified else np.arange(manifest.height)
    cell = codes(manifest, matched_columns(manifest, settings.balance))
    cells = [rows[cell[rows] == each] for each in np.unique(cell[rows])] or [rows]
    setups = setups_of(settings, images)
    by_cosine = {setup.name for setup in setups if goes_by_cosine(setup)}
    try:
        picks = _balanced(pool, setups, cells, allowed, settings)
    except Shortfall as short:
        raise _cannot_fill(pool, rows, short, auditor, settings) from None
    shares = np.bincount(cell[[pick.first for pick in picks]], minlength=cell.max() + 1)
    if settings.equal_groups and np.ptp(shares) > len({pick.setup for pick in picks}):
        say("Warning: some groups of `pairs.balance` ran short, so they are not equal.")
    if settings.ordinary:
        clean = ~auditor.suspect_images
        quotas = [Quota(np.flatnonzero(clean & (cell == c)), n) for c, n in enumerate(shares) if n]
        colours = Colours(manifest, auditor.image_root)
        picks += Quartets(pool, colours, unflagged, picks, settings).drawn(quotas)

    a, b = manifest[[pick.first for pick in picks]], manifest[[pick.second for pick in picks]]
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


def _balanced(
    pool: Pool,
    setups: Sequence[Setup],
    cells: list[Indices],
    allowed: Callable[[int, int], bool],
    settings: Pairs,
) -> list[Pick]:
    """Every setup takes the same count from each cell. One that runs short gives way to others."""
    cells = sorted(cells, key=len)  # A rare cell chooses first, while people are under their cap.
    sizes = np.array([1 if settings.equal_groups else len(cell) for cell in cells])
    most = np.full(len(cells), settings.per_setup)
    while True:
        counts = apportioned(settings.per_setup, sizes, most)
        try:
            walk = Walk(pool, allowed, settings.max_per_identity, settings.strategy == "verified")
            return walk.fill(setups, list(map(Quota, cells, counts.tolist())))
        except Shortfall as short:
            count = counts[short.quota]
            # Each pair that a cell gives up frees at most one pair's images in every setup.
            most[short.quota] = count - max(1, (count - short.taken) // len(setups))
            if most.sum() < settings.per_setup:
                short.taken += settings.per_setup - count
                raise


def apportioned(total: int, sizes: Indices, most: Indices) -> Indices:
    """Shares of `total` in proportion to `sizes`, by Sainte-Laguë's rule, with none over `most`."""
    counts = np.zeros_like(sizes)
    for _ in range(total):
        counts[np.where(counts < most, sizes / (2 * counts + 1), -1).argmax()] += 1
    return counts


def _cannot_fill(
    pool: Pool, rows: Indices, short: Shortfall, auditor: Auditor, settings: Pairs
) -> UserError:
    setup, verified = short.setup, settings.strategy == "verified" or settings.skip_flagged
    twos = verified and auditor.settings.min_images > 2 and auditor.identities.few_images.any()
    ways = {
        "match on fewer columns (`pairs.match`, --match)": pool.stratum.any(),
        "balance fewer columns (`pairs.balance`, --balance)": settings.balance,
        "raise `pairs.max_per_identity`": settings.max_per_identity,
        "widen its band": settings.bands,
        "keep people with only two images (`audit.min_images: 2`)": twos,
        "loosen `audit.misfit_below`, `split_above`, `merged_below` or `copy_above`": verified,
    }
    unflagged = f"Of {len(pool.vectors):,} images, the {len(rows):,} unflagged ones"
    return UserError(
        f"Cannot fill {setup.name} with {settings.per_setup} pairs. "
        f"{unflagged if verified else f'The {len(rows):,} images'} hold "
        f"{pool.count_eligible(rows, setup.same_identity):,} eligible "
        f"{'same' if setup.same_identity else 'different'}-identity pairs, and only {short.taken} "
        f"could be taken without using an image twice{' or a flagged pair' * verified}. "
        "Ask for fewer pairs (`pairs.per_setup`, "
        f"--per-setup){''.join(f', {way}' for way, helps in ways.items() if helps)} or add images."
    )
