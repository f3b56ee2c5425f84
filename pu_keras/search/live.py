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

from pu_keras.ledger.events import OFFERED, Event, now
from pu_keras.ledger.roster import GONE
from pu_keras.ledger.tickets import id_name_of, marks_of
from pu_keras.reviewing.showing import for_page, question_of, render_page
from pu_keras.search.rows import Rows
from pu_keras.search.search import Search
from pu_keras.search.status import sentences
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


def serve(search: Search, port: int, recall: float, confidence: float) -> None:
    """Serves the page until it is interrupted."""
    search.status(recall, confidence)
    search.rows.rank(search.state.standing())
    with bound("127.0.0.1", port) as listener, suppress(KeyboardInterrupt):
        token = secrets.token_urlsafe(24)
        app = create_app(search, token, recall, confidence)
        config = uvicorn.Config(app, log_config=None, log_level="error", access_log=False)
        listener.listen(config.backlog)
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/?token={token}"
        progress.say(f"Open {address} in a browser. Each answer is saved at once. Ctrl-C stops.")
        uvicorn.Server(config).run([listener])


def create_app(search: Search, token: str, recall: float, confidence: float) -> FastAPI:
    app = FastAPI(openapi_url=None)
    ranking, is_due = ThreadPoolExecutor(1), threading.Event()

    def rank() -> None:
        is_due.clear()
        search.rows.rank(search.state.standing())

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
        return HTMLResponse(render_page(question=question_of(search.state.origin), token=token))

    @app.post("/next")
    def next_rows(asked: Reviewer) -> list[dict[str, Any]]:
        return _for_page(*search.offer(AHEAD, asked.reviewer))

    @app.post("/answer")
    def answer(given: Answer) -> list[dict[str, Any]]:
        with search.adding() as (rows, standing):
            position = _position(rows, given)
            event = Event(now(), *standing.roster.key(position), given.verdict, given.reviewer)
            event = event._replace(mark=marks_of(rows.data, np.array([position]))[0])
            standing.add(standing.placed(event, position), position)
        if not is_due.is_set():
            is_due.set()
            ranking.submit(rank)
        return next_rows(given)

    @app.post("/row")
    def one_row(key: Key) -> dict[str, Any]:
        rows = search.rows
        return _for_page(rows, np.array([_position(rows, key)]))[0]

    @app.post("/answers")
    def answers(asked: Reviewer) -> list[dict[str, Any]]:
        """The reviewer's latest answer to each row, newest first, with all undecided ones."""
        standing = search.state.standing()
        events = [*standing.answers.values(), *standing.seconds.values()]
        decided = ("yes", "no")
        own = [e for e in events if e.reviewer == asked.reviewer or e.verdict not in decided]
        own.sort(key=lambda event: event.time, reverse=True)
        listed = [e for i, e in enumerate(own) if i < MOST_LISTED or e.verdict not in decided]
        return [_key(e.row, e.id) | {"verdict": e.verdict} for e in listed if e.verdict != OFFERED]

    @app.post("/status")
    def status() -> dict[str, Any]:
        found = search.status(recall, confidence)
        events = search.state.standing().answers.values()
        hits = [event.verdict == "yes" for event in events if event.verdict in ("yes", "no")]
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


def _position(rows: Rows, key: Key) -> int:
    roster = rows.state.record.roster
    position = int(roster.find([key.row], [key.id])[0])
    if position == GONE or roster.labels[position] != 0:
        raise PUError(f"Row {key.id or key.row} is no longer open. Load the page again.")
    return position


def _key(row: int, name: str) -> dict[str, Any]:
    return {"row": row, "id": name, "title": name or f"Row {row}"}


def _for_page(rows: Rows, positions: np.ndarray) -> list[dict[str, Any]]:
    """The rows, and beside a picture the known positives that are most like it."""
    roster, name, found = rows.state.record.roster, id_name_of(rows.data.inputs), []
    for position, shown in zip(positions, rows.shown(positions), strict=True):
        found.append(_key(*roster.key(position)) | for_page(shown, name))
        if shown.picture is not None:
            alike = rows.ranker.likeness.most_like(np.array([position]), rows.data.positive, 3)[0]
            found[-1]["alike"] = [for_page(row, name)["picture"] for row in rows.shown(alike)]
    return found
