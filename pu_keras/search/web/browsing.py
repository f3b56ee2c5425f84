"""The routes for the list of rows, and for one row with its history."""

import math
from typing import Any

from fastapi import APIRouter

from pu_keras.search.finding import position_of
from pu_keras.search.web import views
from pu_keras.search.web.bodies import AboutRow, Query
from pu_keras.search.web.workplace import Workplace

LINES_ON_A_PAGE = 50


def routes(place: Workplace) -> APIRouter:
    router, store = APIRouter(), place.store

    @router.post("/rows")
    def rows(asked: Query) -> dict[str, Any]:
        found = place.search.finder.positions(asked.words, asked.only, asked.reviewer)
        pages = max(1, math.ceil(len(found) / LINES_ON_A_PAGE))
        start = (min(asked.page, pages) - 1) * LINES_ON_A_PAGE
        with place.reading() as state:
            return views.team(state, asked.reviewer) | {
                "lines": views.lines(store, found[start : start + LINES_ON_A_PAGE]),
                "total": len(found),
                "page": min(asked.page, pages),
                "pages": pages,
            }

    @router.post("/row")
    def row(asked: AboutRow) -> dict[str, Any]:
        with place.reading() as state:
            found = views.row_with_history(store, position_of(state, asked.row), asked.reviewer)
            return views.team(state, asked.reviewer) | {"row": found}

    return router
