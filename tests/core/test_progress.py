import re

import numpy as np

from faceprobe.core import progress


def minutes_left(monkeypatch, capsys, parts):
    """Each part is its count, its work and the seconds that it takes."""
    counts, works, seconds = np.array(parts).T
    clock = iter([0, *np.cumsum(seconds)])
    monkeypatch.setattr(progress.time, "monotonic", lambda: next(clock))
    counter = progress.Progress("m", int(counts.sum()), works.sum())
    for count, work, _ in parts:
        counter.advance(count, work)
    monkeypatch.undo()
    return [int(each) for each in re.findall(r"(\d+) min left", capsys.readouterr().err)]


def test_the_time_left_only_falls_despite_a_slow_start_and_a_jittery_pace(monkeypatch, capsys):
    jitter = 15 + 3 * np.sin(2 * np.arange(120))
    left = minutes_left(monkeypatch, capsys, [(1, 1, 200)] + [(1, 1, each) for each in jitter])
    assert left == sorted(left, reverse=True)
    assert 27 <= left[0] <= 33
    assert left[-1] == 1


def test_the_time_left_allows_for_costly_items_at_the_end(monkeypatch, capsys):
    left = minutes_left(monkeypatch, capsys, [(100, 100, 15)] * 41 + [(1, 100, 15)] * 40)
    assert (left[0], left[39]) == (20, 10)
