"""`predict` reads its input while the model loads."""

import threading

import pytest

from pu_keras.cli.threads import CHUNKS_AHEAD, read_ahead


def test_reading_ahead_starts_at_once_is_bounded_and_passes_errors_on():
    read, ahead = [], threading.Event()

    def chunks():
        for i in range(20):
            read.append(i)
            if len(read) == CHUNKS_AHEAD:
                ahead.set()
            yield i
        raise ValueError("a bad row")

    results, found = read_ahead(chunks()), []
    assert ahead.wait(60) and len(read) == CHUNKS_AHEAD
    with pytest.raises(ValueError, match="a bad row"):
        found.extend(results)
    assert found == list(range(20))
