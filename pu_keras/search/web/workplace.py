"""`Workplace`: what the routes of one server share."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager

from pu_keras.search.pages.overview import words_of
from pu_keras.search.search import Search
from pu_keras.search.store.state import SearchState
from pu_keras.search.store.store import Store
from pu_keras.search.web.background import BackgroundRanking
from pu_keras.utils.errors import PUError


class Workplace:
    """One folder, opened three times, since whoever works in a store holds up its other threads.

    Attributes:
        ranked: The search that was given. It only ranks.
        search: It takes the answers, and gives the rows.
        reporter: It works out the status and the downloads.
    """

    def __init__(self, search: Search):
        with search.writable_store.reading() as state:
            self.began, self.ranking = state.began, BackgroundRanking(search.ranker, state)
        self.ranked, self.search, self.reporter = search, _reopened(search), _reopened(search)
        with self.reading():
            self.words = words_of(self.store)

    @property
    def store(self) -> Store:
        return self.search.store

    @contextmanager
    def reading(self) -> Iterator[SearchState]:
        with self.store.reading() as state:
            yield self._own(state)

    @contextmanager
    def changing(self) -> Iterator[SearchState]:
        with self.store.changing() as state:
            yield self._own(state)

    def search_of(self, reviewer: str) -> Search:
        """The search that takes the answers, as this reviewer's."""
        own = copy.copy(self.search)
        own.reviewer = reviewer
        return own

    def _own(self, state: SearchState) -> SearchState:
        if state.began != self.began:
            raise PUError(
                f"{self.search.folder.name} now holds another search. Start the command review "
                "again, and open the address that it prints."
            )
        return state


def _reopened(search: Search) -> Search:
    other = Search(search.folder)
    other.policy = search.policy
    return other
