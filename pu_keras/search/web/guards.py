"""Lets only the page's own requests in, and turns each failure into one plain message."""

import logging
import re
import secrets
from collections.abc import Awaitable, Callable

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse

from pu_keras.search.pages.rendering import render_alone
from pu_keras.utils.errors import PUError

MOST_BYTES = 2**16
_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")
"""Any port will do, since a tunnel may change it."""
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src data:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)


def guard(app: FastAPI, token: str) -> None:
    """Puts the guards in front of all routes of the `app`."""

    @app.middleware("http")
    async def check(request: Request, rest: Callable[[Request], Awaitable[Response]]) -> Response:
        if (problem := _refusal(request, token)) and request.method == "GET":
            page = render_alone("refused.html", ["base"], [], problem=problem)
            return HTMLResponse(page, 403, _HEADERS)
        try:
            response = _error(problem, 403) if problem else await rest(request)
        except (PUError, OSError) as error:
            response = _error(str(error), 409)
        except Exception as error:
            logging.getLogger(__name__).exception("A request failed.")
            response = _error(f"The server failed: {error!r}. Its terminal says more.", 500)
        response.headers.update(_HEADERS | {"Content-Security-Policy": _POLICY})
        return response

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        subject = f"`{first['loc'][-1]}`" if isinstance(first["loc"][-1], str) else "body"
        received = ascii(first.get("input"))[:80]
        return _error(f"The request's {subject}: {first['msg']}. Received: {received}", 422)


def _error(message: str, status: int) -> Response:
    return JSONResponse({"error": message.encode(errors="backslashreplace").decode()}, status)


def _refusal(request: Request, token: str) -> str:
    """Why a request isn't from our page, or "". Its scripts and styles are no secret."""
    headers, is_page = request.headers, request.method == "GET"
    if not _HOST.fullmatch(host := headers.get("host", "")):
        return "This page answers only at 127.0.0.1 or localhost."
    if headers.get("origin", f"http://{host}") != f"http://{host}":
        return "This server answers only its own page."
    if is_page and request.scope["path"].startswith("/static/"):
        return ""
    given = request.query_params.get("token", "") if is_page else headers.get("x-token", "")
    if not secrets.compare_digest(given.encode(), token.encode()):
        return "Open the whole address that the command review printed, with its token."
    if not is_page and int(headers.get("content-length", MOST_BYTES + 1)) > MOST_BYTES:
        return f"A request must state its length, of at most {MOST_BYTES:,} bytes."
    return ""
