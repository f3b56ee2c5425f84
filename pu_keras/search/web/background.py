"""Ranks the rows anew in a thread, so that no answer waits for it."""

import threading
import zlib

import numpy as np

from pu_keras.search.ranking import Ranker
from pu_keras.search.store.state import SearchState
from pu_keras.utils import progress


class BackgroundRanking:
    """The latest ranking by the `ranker`, which starts on the first one at once.

    Attributes:
        chances: Each position's probability of being positive. It is empty before the first.
        failure: Why the latest attempt failed, or "".
    """

    def __init__(self, ranker: Ranker, state: SearchState):
        self.chances, self.failure = np.empty(0), ""
        self._ranker, self._changed = ranker, threading.Condition()
        self._wanted: object = None
        self._is_running = False
        self.follow(state)

    @property
    def problems(self) -> list[str]:
        return [text for text in (self.failure, self._ranker.encoder_problem) if text]

    def follow(self, state: SearchState) -> None:
        """Has the rows ranked again, if what is known of them has changed."""
        known = zlib.crc32(state.best_guesses.tobytes()), len(state.batches), len(state.models)
        with self._changed:
            if known != self._wanted or (self.failure and not len(self.chances)):
                self._wanted = known
                if not self._is_running:
                    self._is_running = True
                    threading.Thread(target=self._work, daemon=True).start()

    def wait_for(self, rows: int, seconds: float) -> None:
        """Returns once there is a ranking of so many rows, or none is coming, or time is up."""
        with self._changed:
            self._changed.wait_for(
                lambda: len(self.chances) >= rows or not self._is_running, seconds
            )

    def _work(self) -> None:
        while True:
            wanted = self._wanted
            try:
                self.chances, self.failure = self._ranker.probabilities(), ""
            except Exception as error:  # whatever it is, the reviewers must learn of it
                failure = f"The rows could not be ranked anew: {str(error) or repr(error)}"
                if failure != self.failure:
                    progress.say(f"Warning: {failure}")
                self.failure = failure
            with self._changed:
                self._is_running = wanted != self._wanted
                self._changed.notify_all()
                if not self._is_running:
                    return
