"""The live page's server. It listens on 127.0.0.1, and answers only its own page."""

import secrets
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, Literal

import numpy as np
import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse
from pydantic import BaseModel, Field

from pu_keras.search import choosing
from pu_keras.search.search import Search
from pu_keras.search.sentences import sentences
from pu_keras.search.showing import for_page, question_of, render_page, shown_rows
from pu_keras.search.stopping import audit
from pu_keras.search.store import records as r
from pu_keras.utils import progress
from pu_keras.utils.errors import PUError
from pu_keras.utils.sockets import bound

AHEAD = 2
"""How many rows a reviewer holds at a time."""
MOST_BYTES, MOST_LISTED = 2**14, 500


class Reviewer(BaseModel):
    reviewer: str = Field(min_length=1, max_length=100)


class Key(BaseModel):
    row: int = Field(ge=0, lt=2**53)
    id: str


class Answer(Reviewer, Key):
    verdict: Literal["yes", "no", "skipped", "pending"]


def serve(search: Search, port: int) -> None:
    """Serves the page until it is interrupted."""
    search.writable_store  # noqa: B018 (it refuses a folder that can't take answers)
    with bound("127.0.0.1", port) as listener, suppress(KeyboardInterrupt):
        token = secrets.token_urlsafe(24)
        app = create_app(search, token)
        config = uvicorn.Config(app, log_config=None, log_level="error", access_log=False)
        listener.listen(config.backlog)
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/?token={token}"
        progress.say(f"Open {address} in a browser. Each answer is saved at once. Ctrl-C stops.")
        uvicorn.Server(config).run([listener])


def create_app(search: Search, token: str) -> FastAPI:
    app, store = FastAPI(openapi_url=None), search.writable_store
    ranking, is_due = ThreadPoolExecutor(1), threading.Event()
    chances = search.ranker.probabilities()

    def rank() -> None:
        nonlocal chances
        is_due.clear()
        chances = search.ranker.probabilities()

    @app.middleware("http")
    async def guard(request: Request, rest: Callable[[Request], Awaitable[Response]]) -> Response:
        if problem := _refusal(request, token):
            return JSONResponse({"error": problem}, 403)
        try:
            response = await rest(request)
        except (PUError, OSError) as error:
            response = JSONResponse({"error": str(error)}, 409)
        private = {"Cache-Control": "no-store", "Referrer-Policy": "same-origin"}
        response.headers.update(private | {"X-Frame-Options": "DENY"})
        return response

    @app.get("/")
    def page() -> HTMLResponse:
        return HTMLResponse(render_page(question=question_of(store.state), token=token))

    @app.post("/next")
    def next_rows(asked: Reviewer) -> list[dict[str, Any]]:
        with store.changing() as state:
            if len(chances) != len(state.rows):
                rank()
            return _for_page(
                search, choosing.offer_rows(store, chances, AHEAD, asked.reviewer, search.policy)
            )

    @app.post("/answer")
    def answer(given: Answer) -> list[dict[str, Any]]:
        with store.changing():
            _position(search, given)
            store.add(r.Verdict(r.now(), given.row, given.verdict, given.reviewer))
            audit.advance(store, search.policy.goal)
        if not is_due.is_set():
            is_due.set()
            ranking.submit(rank)
        return next_rows(given)

    @app.post("/row")
    def one_row(key: Key) -> dict[str, Any]:
        with store.reading():
            return _for_page(search, np.array([_position(search, key)]))[0]

    @app.post("/answers")
    def answers(asked: Reviewer) -> list[dict[str, Any]]:
        """The reviewer's latest answer to each row, newest first."""
        with store.reading() as state:
            person = state.reviewers.person(asked.reviewer)
            own = [(a.votes[person], p) for p, a in state.answers.items() if person in a.votes]
            latest = sorted(own, key=lambda each: -each[0].step)[:MOST_LISTED]
            return [_key(search, p) | {"verdict": vote.record.verdict} for vote, p in latest]

    @app.post("/status")
    def status() -> dict[str, Any]:
        with store.reading() as state:
            found, outcomes = search.status(), state.outcomes[[*state.answers]]
        hits = outcomes[outcomes != 0] > 0
        curve = np.cumsum(hits)[np.linspace(0, len(hits) - 1, min(len(hits), 200)).astype(int)]
        return found | {"sentences": sentences(found), "curve": curve.tolist()}

    return app


def _refusal(request: Request, token: str) -> str | None:
    """Why a request isn't from our page. Any port will do, since a tunnel may change it."""
    headers, is_page = request.headers, request.method == "GET"
    host = headers.get("host", "")
    if host.rpartition(":")[0] not in ("127.0.0.1", "localhost"):
        return "This page answers only at 127.0.0.1."
    if headers.get("origin", f"http://{host}") != f"http://{host}":
        return "This server answers only its own page."
    given = request.query_params.get("token", "") if is_page else headers.get("x-token", "")
    if not secrets.compare_digest(given.encode(), token.encode()):
        return "Open the address that the command review printed, with its token."
    if not is_page and int(headers.get("content-length", MOST_BYTES + 1)) > MOST_BYTES:
        return f"A request must state its length, of at most {MOST_BYTES:,} bytes."
    return None


def _position(search: Search, key: Key) -> int:
    state = search.store.state
    position = state.rows.position(key.row)
    if position < 0 or state.rows.ids[position] != key.id or state.labels[position] != 0:
        raise PUError(f"Row {key.id or key.row} is no longer open. Load the page again.")
    return position


def _key(search: Search, position: int) -> dict[str, Any]:
    rows = search.store.state.rows
    row, name = int(rows.keys[position]), rows.ids[int(position)]
    return {"row": row, "id": name, "title": name or f"Row {row}"}


def _for_page(search: Search, positions: np.ndarray) -> list[dict[str, Any]]:
    """The rows, and beside a picture the known positives that are most like it."""
    found = []
    for position, shown in zip(positions, shown_rows(search.store, positions), strict=True):
        found.append(_key(search, position) | for_page(shown))
        if shown.picture is not None:
            alike = shown_rows(search.store, search.ranker.most_like(position, 3))
            found[-1]["alike"] = [for_page(row)["picture"] for row in alike]
    return found
