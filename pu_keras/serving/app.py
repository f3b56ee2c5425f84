"""The routes of TensorFlow Serving's REST API, on FastAPI."""

import asyncio
import gzip
import io
import time
import zlib
from concurrent.futures import Executor
from typing import TYPE_CHECKING, Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse, RedirectResponse
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from pu_keras.serving import protocol
from pu_keras.serving.metrics import Metrics
from pu_keras.utils import progress
from pu_keras.utils.errors import PUError
from pu_keras.version import __version__

if TYPE_CHECKING:
    from pu_keras.serving.model import Version, Watcher


def create_app(watcher: "Watcher", name: str, scorers: Executor) -> FastAPI:
    """The application. The `scorers` answer the slow requests, so that those hold up no other."""
    app = FastAPIOffline(
        title="pu-keras",
        version=__version__,
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
        exception_handlers={PUError: _bad_request, HTTPException: _http_error},
    )
    model_path, metrics = f"/v1/models/{name}", Metrics(lambda: watcher.current)

    def chosen(request: Request) -> "Version":
        current, wanted = watcher.current, request.path_params.get("version")
        if wanted not in (None, current.number):
            raise HTTPException(404, f"{name} has only version {current.number}, not {wanted}.")
        return current

    async def predict(request: Request) -> Response:
        """Scores the rows in `instances`, or the columns in `inputs`.

        `null` is a missing cell, and unknown keys are ignored. `"explain": true` adds reasons.
        """
        start, code = time.perf_counter(), 200
        try:
            version, body = chosen(request), await _body(request)
            if version.is_quick(body):
                content, flagged = version.predict(body)
            else:
                loop = asyncio.get_running_loop()
                content, flagged = await loop.run_in_executor(scorers, version.predict, body)
        except (PUError, HTTPException) as error:
            code = getattr(error, "status_code", 400)
            raise
        except Exception as error:  # its message may quote a row, so only the client gets that
            code = 500
            progress.say(f"A request failed with {type(error).__name__}.")
            raise HTTPException(code, f"{type(error).__name__}: {error}") from None
        finally:
            metrics.requests.labels(code).inc()
            metrics.seconds.observe(time.perf_counter() - start)
        metrics.rows.inc(len(flagged))
        metrics.flagged.inc(int(flagged.sum()))
        return Response(content, media_type="application/json")

    # A plain route answers first, and spares FastAPI's look at the arguments. Its own is below.
    app.add_route(f"{model_path}:predict", predict, ["POST"], include_in_schema=False)

    @app.get("/metrics", response_class=PlainTextResponse)
    def prometheus() -> Response:
        """Counts, latency, and the check of recent requests, in Prometheus's format."""
        return PlainTextResponse(metrics.text(), media_type="text/plain; version=0.0.4")

    @app.get("/", include_in_schema=False)
    def root() -> Response:
        return RedirectResponse("docs")

    async def status(request: Request) -> Response:
        """Tells which version is in service. An answer means that it is ready."""
        return JSONResponse(protocol.status(chosen(request).number))

    async def metadata(request: Request) -> Response:
        """Lists the inputs and outputs of each signature."""
        version = chosen(request)
        return JSONResponse(protocol.metadata(name, version.number, version.serving))

    for path in (model_path, model_path + "/versions/{version:int}"):
        shown = path == model_path
        app.post(f"{path}:predict", include_in_schema=shown)(predict)
        app.get(path, include_in_schema=shown)(status)
        app.get(f"{path}/metadata", include_in_schema=shown)(metadata)

    @app.api_route("/v1/models/{rest:path}", methods=["GET", "POST"], include_in_schema=False)
    async def unknown(request: Request, rest: str) -> Response:
        asked = rest.replace(":", "/").partition("/")[0]
        if asked != name:
            raise HTTPException(404, f"There is no model {asked!r}. This server has {name!r}.")
        raise PUError(
            f"This server answers POST {model_path}:predict, GET {model_path} and "
            f"GET {model_path}/metadata. Received: {request.method} {request.url.path}"
        )

    describe_routes = app.openapi

    def describe() -> dict[str, Any]:
        """The OpenAPI description, with a request that fits the version in service."""
        description = describe_routes()
        asked, answered = protocol.schemas(watcher.current.serving)
        body = {"schema": asked, "example": watcher.current.example}
        operation = description["paths"][f"{model_path}:predict"]["post"]
        operation["requestBody"] = {"required": True, "content": {"application/json": body}}
        operation["responses"]["200"]["content"] = {"application/json": {"schema": answered}}
        operation["responses"]["400"] = {"description": 'A bad request: {"error": "the cause"}'}
        return description

    app.openapi = describe  # type: ignore[method-assign]
    return app


async def _body(request: Request) -> bytes:
    """The body, whatever its declared type, since `curl -d` calls it a form."""
    limit = protocol.MAX_BODY_BYTES
    too_large = f"The body may have at most {limit // 2**20} MiB. Send fewer rows at a time."
    if int(request.headers.get("content-length", 0)) > limit:
        raise PUError(too_large)
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > limit:
                raise PUError(too_large)
    except ClientDisconnect:
        raise PUError("The client left before the body was complete.") from None
    encoding = request.headers.get("content-encoding", "identity").lower()
    if encoding not in ("gzip", "identity"):
        raise PUError(f"The Content-Encoding must be gzip, if there is one. Received: {encoding!r}")
    if encoding == "identity":
        return bytes(body)
    try:
        unpacked = gzip.GzipFile(fileobj=io.BytesIO(body)).read(limit + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise PUError(f"The body must be gzip, as its Content-Encoding says: {error}") from None
    if len(unpacked) > limit:
        raise PUError(too_large)
    return unpacked


async def _bad_request(request: Request, error: PUError) -> Response:
    return _error(400, str(error))


async def _http_error(request: Request, error: HTTPException) -> Response:
    return _error(error.status_code, error.detail)


def _error(status: int, message: str) -> Response:
    """A message may quote half a surrogate pair from the request, which UTF-8 can't hold."""
    return JSONResponse({"error": message.encode(errors="backslashreplace").decode()}, status)
