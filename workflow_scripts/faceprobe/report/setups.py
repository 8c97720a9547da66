"""The setups in order, and the pools of them that a number can be from."""

from collections.abc import Iterable

import polars as pl

from faceprobe.tables.schemas import ALL, ORDINARY, ORDINARY_SETUPS, PAPERS_SETUPS


def in_paper_order(setups: Iterable[str]) -> list[str]:
    named = [setup for setup in dict.fromkeys(setups) if setup != ALL]
    return [s for s in PAPERS_SETUPS if s in named] + [s for s in named if s not in PAPERS_SETUPS]


def main_setups(setups: Iterable[str]) -> list[str]:
    """Those that `All` pools, in order."""
    named = in_paper_order(setups)
    if set(ORDINARY_SETUPS).isdisjoint(named):
        return named
    others = [setup for setup in named if setup not in (ORDINARY, *ORDINARY_SETUPS)]
    return others or [setup for setup in named if setup != ORDINARY]


def pooled_setups(setups: Iterable[str]) -> dict[str, list[str]]:
    """For each setup and each pool of them, the setups that it stands for."""
    named = in_paper_order(setups)
    ordinary = {ORDINARY: ORDINARY_SETUPS} if set(ORDINARY_SETUPS) & set(named) else {}
    return {setup: [setup] for setup in named} | {ALL: main_setups(named)} | ordinary


def setup_sizes(setups: pl.Series) -> dict[str, int]:
    """From every pair's setup."""
    pools = pooled_setups(setups.unique(maintain_order=True))
    return {name: int(setups.is_in(parts).sum()) for name, parts in pools.items()}
