"""The routes by which reviewers name themselves, get their next row, and answer."""

from typing import Any

from fastapi import APIRouter

from pu_keras.search import choosing
from pu_keras.search.finding import position_of
from pu_keras.search.pages.cards import THUMBNAIL_SIDE, picture_url
from pu_keras.search.showing import shown_rows
from pu_keras.search.stopping import audit
from pu_keras.search.web import views
from pu_keras.search.web.answering import add_answer
from pu_keras.search.web.bodies import AboutRow, FromReviewer, GivenAnswer, Renaming
from pu_keras.search.web.workplace import Workplace
from pu_keras.utils.errors import PUError

WAIT_SECONDS = 2
"""A request waits so long for the first ranking. Then the page says so, and asks again."""
ALIKE = 3


def routes(place: Workplace) -> APIRouter:
    router, store, ranking, policy = APIRouter(), place.store, place.ranking, place.search.policy

    @router.post("/meet")
    def meet(asked: FromReviewer) -> dict[str, Any]:
        with place.reading() as state:
            return views.team(state, asked.reviewer)

    @router.post("/rename")
    def rename(asked: Renaming) -> dict[str, Any]:
        with place.changing() as state:
            if state.reviewers.name(asked.reviewer) != asked.name:
                place.search_of(asked.reviewer).rename(asked.name)
            return views.team(state, asked.name)

    @router.post("/next")
    def next_row(asked: FromReviewer) -> dict[str, Any]:
        """The row that the reviewer holds, or a new one, or None if there is none for them."""
        with place.reading() as state:
            if len(ranking.chances) != (rows := len(state.rows)):
                ranking.follow(state)
        ranking.wait_for(rows, WAIT_SECONDS)
        with place.changing() as state:
            if len(chances := ranking.chances) != len(state.rows):
                if ranking.failure:
                    raise PUError(ranking.failure)
                return {"is_ranking": True}
            offered = choosing.offer_rows(store, chances, 1, asked.reviewer, policy).tolist()
            reply = views.team(state, asked.reviewer) | {
                "row": views.row_to_judge(store, offered[0], asked.reviewer) if offered else None,
                "last": views.last_vote(store, asked.reviewer),
            }
        with place.reading() as state:  # only now, since it would slow this reply down
            ranking.follow(state)
        return reply

    @router.post("/answer")
    def answer(given: GivenAnswer) -> dict[str, Any]:
        """Replies once the answer is on the disk, or with the `unseen` one that stands instead."""
        with place.changing() as state:
            unseen = add_answer(store, position_of(state, given.row), given)
            audit.advance(store, policy.goal)
            reply = {"unseen": unseen and views.said(state, unseen)}
        return reply

    @router.post("/alike")
    def alike(asked: AboutRow) -> list[str]:
        """The found pictures that are most like this one."""
        with place.reading() as state:
            position, rows = position_of(state, asked.row), len(state.rows)
        ranking.wait_for(rows, WAIT_SECONDS)
        positions = place.ranked.ranker.most_like(position, ALIKE)
        with place.reading():
            found = shown_rows(store, positions) if len(positions) else []
        return [url for row in found if (url := picture_url(row, 2 * THUMBNAIL_SIDE))]

    return router
