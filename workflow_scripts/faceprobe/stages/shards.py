"""Splits the asking of one model over several jobs, so that no two ask the same request."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from faceprobe.inference.store import Lookup
from faceprobe.probes.catalogue import ATTRIBUTE, switched_on
from faceprobe.stages.rounds import AskingTask, first_requests
from faceprobe.tables.schemas import PLAIN

QUARTET = 4  # pairs


class ShardLookup(Lookup):
    """Finds one shard's answers. A request that is left to another shard is never missing."""

    left_to_others: pl.Series

    def find(
        self, requests: pl.DataFrame, with_failed: bool = False
    ) -> tuple[pl.DataFrame, pl.DataFrame]:
        answers, missing = super().find(requests, with_failed)
        return answers, missing.remove(pl.col("key").is_in(self.left_to_others.implode()))


@dataclass(frozen=True)
class ShardTask(AskingTask):
    """The task of one shard, with the keys of its pairs' requests that another shard asks."""

    left_to_others: list[str]

    def lookup(self) -> Lookup:
        lookup = ShardLookup(
            self.model, self.checkpoint, self.pins, self.store, self.image_root, self.edited
        )
        lookup.left_to_others = pl.Series(self.left_to_others, dtype=pl.String)
        return lookup


def split_pairs(pairs: pl.DataFrame, shards: int) -> list[pl.DataFrame]:
    """Deals the pairs to the shards, so that each has about as many pairs and images.

    Pairs that share images stay together, so that one engine encodes those. Only a group so large
    that it could unbalance the shards is cut.
    """
    images: list[tuple[str, ...]] = pairs["image_a", "image_b"].rows()
    is_same = pairs["same_identity"].to_list()
    longest = max(QUARTET, pairs.height // (4 * shards))
    pieces = []
    for rows in _linked_rows(images):
        length = len(rows) if len(rows) <= longest else math.ceil(len(rows) / shards)
        pieces += [rows[start : start + length] for start in range(0, len(rows), length)]

    def work(rows: list[int]) -> int:
        return len(rows) + len({image for row in rows for image in images[row]})

    # Only pairs of one person get transplants, so those are dealt out in turn too.
    pieces.sort(key=lambda rows: (work(rows), sum(is_same[row] for row in rows)), reverse=True)
    dealt: list[list[int]] = [[] for _ in range(shards)]
    loads = [0] * shards
    for rows in pieces:
        lightest = loads.index(min(loads))
        dealt[lightest] += rows
        loads[lightest] += work(rows)
    return [pairs[sorted(rows)] if rows else pairs.clear() for rows in dealt]


def _linked_rows(images: Sequence[Sequence[str]]) -> Iterator[list[int]]:
    """Yields the rows of each group of pairs that shared images link, breadth first."""
    rows_of = defaultdict(list)
    for row, pair in enumerate(images):
        for image in pair:
            rows_of[image].append(row)
    seen: set[int] = set()
    for start in range(len(images)):
        waiting, group = [start], []
        for row in waiting:  # It grows meanwhile.
            if row not in seen:
                seen.add(row)
                group.append(row)
                for image in images[row]:
                    waiting += rows_of.pop(image, [])
        if group:
            yield group


def without_repeats(tasks: Sequence[AskingTask]) -> list[AskingTask]:
    """Leaves each first-round request that several tasks need to the one with the fewest.

    Requests are compared by their keys, so two files with one content count as one image. Each job
    works this out for itself, so nothing here may depend on what the store holds.
    """
    if len(tasks) == 1:
        return list(tasks)
    needs = pl.concat(_needs(task).with_columns(shard=shard) for shard, task in enumerate(tasks))
    by_key = needs.group_by("key").agg(pl.col("shard").unique().sort(), pl.col("images").min())
    # Requests about the same images go to one shard. Those with the least choice are placed first.
    groups = by_key.sort("key").group_by("images", "shard", maintain_order=True).agg("key")
    groups = groups.sort(pl.col("shard").list.len(), maintain_order=True)
    loads = [0] * len(tasks)
    left: list[list[str]] = [[] for _ in tasks]
    for _, shards, keys in groups.iter_rows():
        owner = min(shards, key=lambda shard: loads[shard])
        loads[owner] += len(keys)
        for shard in set(shards) - {owner}:
            left[shard] += keys
    return [
        ShardTask(**vars(task), left_to_others=keys) for task, keys in zip(tasks, left, strict=True)
    ]


def _needs(task: AskingTask) -> pl.DataFrame:
    """Returns the `key` and the `images` of each request that a task could leave to another."""
    found = task.lookup().find(first_requests(task))
    keyed = pl.concat(part["key", "images", "probe", "condition"] for part in found)
    if any(probe.second_round for probe in switched_on(task.controls)):
        # The second round quotes the attributes, and a job cannot wait for another's answers.
        is_quoted = PLAIN & (pl.col("probe") == ATTRIBUTE.name)
        keyed = keyed.remove(is_quoted.any().over("key"))
    return keyed.select("key", pl.col("images").list.join("\0"))
