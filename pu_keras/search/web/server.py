"""The live page's server. It listens on 127.0.0.1, and answers only its own page."""

from contextlib import suppress

import uvicorn
from fastapi import FastAPI, Response
from fastapi.responses import HTMLResponse

from pu_keras.search.pages.rendering import asset, asset_names, render
from pu_keras.search.pages.words import marked_stems
from pu_keras.search.search import Search
from pu_keras.search.showing import question_of
from pu_keras.search.store.dataset import lacking_rows
from pu_keras.search.web import browsing, judging, reporting
from pu_keras.search.web.address import HOST, take_address
from pu_keras.search.web.guards import guard
from pu_keras.search.web.workplace import Workplace
from pu_keras.utils import progress


def serve(search: Search, port: int) -> None:
    """Serves the page until it is interrupted. With the port 0, it keeps its last one."""
    if (store := search.writable_store).lacks_rows:
        raise lacking_rows(store)
    listener, token = take_address(search.folder, store.state.began, port)
    with listener, suppress(KeyboardInterrupt):
        app = create_app(search, token)
        config = uvicorn.Config(
            app, log_config=None, log_level="error", access_log=False, ws="none"
        )
        address = f"http://{HOST}:{listener.getsockname()[1]}/?token={token}"
        progress.say(f"Open {address} in a browser. Each answer is saved at once. Ctrl-C stops.")
        uvicorn.Server(config).run([listener])


def create_app(search: Search, token: str) -> FastAPI:
    """The page and its routes, for whoever has the `token`. The first ranking starts at once."""
    app, place = FastAPI(openapi_url=None), Workplace(search)
    assets = {name: asset(name) for name in asset_names()}
    guard(app, token)
    for module in (judging, browsing, reporting):
        app.include_router(module.routes(place), prefix="/api")

    @app.get("/")
    def page() -> HTMLResponse:
        with place.reading() as state:
            criteria, names = state.settings.criteria, state.reviewers.names
            about = {"question": question_of(state), "criteria": criteria, "names": names}
        setup = {"words": place.words._asdict(), "stems": marked_stems(criteria)}
        name = search.folder.resolve().name
        return HTMLResponse(render("live.html", **about, name=name, words=place.words, setup=setup))

    @app.get("/static/{name:path}")
    async def static(name: str) -> Response:
        kind = "text/css" if name.endswith(".css") else "text/javascript"
        return Response(assets.get(name), 200 if name in assets else 404, media_type=kind)

    return app
