import pytest

from faceprobe.inference.batches import prefetch


def test_results_keep_their_order_and_stay_within_the_window():
    drawn = []
    items = (drawn.append(item) or item for item in range(100))
    for index, result in enumerate(prefetch(str, items, window=3)):
        assert result == str(index)
        assert len(drawn) == min(index + 4, 100)


def test_an_error_comes_at_its_own_turn():
    results = prefetch(lambda item: 1 / item, [1, 0], window=5)
    assert next(results) == 1
    with pytest.raises(ZeroDivisionError):
        next(results)


@pytest.mark.parametrize(("size", "held"), [(10, 6), (40, 3), (1000, 2)])
def test_large_items_are_not_prepared_as_far_ahead(size, held):
    drawn = []
    items = (drawn.append(item) or item for item in range(100))
    next(prefetch(str, items, window=5, bytes_of=lambda _: size, most_bytes=100))
    assert len(drawn) == held
