import polars as pl
import pytest

from faceprobe.core.digests import digest
from faceprobe.tables import index
from faceprobe.tables.chunks import Chunks

COLUMNS = {"key": pl.String, "value": pl.Int64}


def rows(numbers, shift=0):
    return pl.DataFrame([(digest(n), n + shift) for n in numbers], COLUMNS, orient="row")


def found(store, numbers):
    return sorted(store.find(rows(numbers)["key"])["value"])


@pytest.fixture
def store(tmp_path, monkeypatch):
    """Twenty chunks of ten rows, all in the index."""
    monkeypatch.setattr(index, "FEWEST_TO_SAVE", 50)
    store = Chunks(tmp_path / "a [store]", COLUMNS)
    for start in range(0, 200, 10):
        store.add(rows(range(start, start + 10)))
    assert found(store, range(-5, 205)) == list(range(200))
    return store


def test_a_search_opens_only_the_chunks_that_hold_its_keys(store, capsys):
    for name in store.names()[1:-1]:
        (store.folder / name).write_text("Whoever reads this reports it.")
    assert found(store, [3, 195, 1000]) == [3, 195]
    assert not capsys.readouterr().err
    assert found(store, [15]) == []
    assert capsys.readouterr().err.count("is damaged") == 1


@pytest.mark.parametrize("added", [5, 100], ids=["read each time", "indexed"])
def test_later_chunks_are_found_and_the_first_still_decides(store, added):
    store.add(rows(range(198, 198 + added), shift=1000))
    for _ in range(2):
        assert found(store, [199, 200]) == [199, 1200]
    (store.folder / store.names()[-2]).unlink()
    assert found(store, [197, 199]) == [1199]


@pytest.mark.parametrize("length", [0, 20, 1000])
def test_a_cut_off_index_is_made_again(store, length):
    path = store.folder / "index.bin"
    whole = path.read_bytes()
    path.write_bytes(whole[:length])
    assert found(store, range(200)) == list(range(200))
    assert path.read_bytes() == whole
