import polars as pl
import pytest

from faceprobe.core.digests import digest
from faceprobe.tables import chunks
from faceprobe.tables.chunks import Chunks

COLUMNS = {"key": pl.String, "value": pl.Int64}


def rows(numbers, shift=0):
    return pl.DataFrame([(digest(n), n + shift) for n in numbers], COLUMNS, orient="row")


def found(store, numbers):
    return sorted(store.find(rows(numbers)["key"])["value"])


@pytest.fixture
def store(tmp_path):
    """Twenty chunks of ten rows, all of which it has seen."""
    store = Chunks(tmp_path / "a [store]", COLUMNS)
    for start in range(0, 200, 10):
        store.add(rows(range(start, start + 10)))
    assert found(store, range(-5, 205)) == list(range(200))
    return store


def test_a_later_search_opens_only_the_chunks_that_hold_its_keys(store, capsys):
    for name in store.names()[1:-1]:
        (store.folder / name).write_text("Whoever reads this reports it.")
    assert found(store, [3, 195, 1000]) == [3, 195]
    assert not capsys.readouterr().err
    assert found(store, [15]) == []
    assert capsys.readouterr().err.count("is damaged") == 1


def test_later_chunks_are_found_and_the_first_still_decides(store):
    store.add(rows(range(198, 203), shift=1000))
    assert found(store, [199, 200]) == [199, 1200]
    (store.folder / store.names()[-2]).unlink()
    assert found(store, [197, 199]) == [1199]


def test_a_search_may_span_several_batches_of_chunks(store, monkeypatch):
    monkeypatch.setattr(chunks, "AT_ONCE", 3)
    store.add(rows(range(0, 200, 2), shift=1000))
    assert found(store, range(0, 200, 7)) == list(range(0, 200, 7))
