"""The routes for the search's progress, and for its downloads."""

import tempfile
import threading
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Response

from pu_keras.search.choosing import SECOND_SHARE, awaited_opinions
from pu_keras.search.pages.overview import overview_of
from pu_keras.search.pages.rendering import render
from pu_keras.search.sentences import about_the_stop, sentences
from pu_keras.search.web import views
from pu_keras.search.web.bodies import Download, Polling
from pu_keras.search.web.judging import WAIT_SECONDS
from pu_keras.search.web.workplace import Workplace


def routes(place: Workplace) -> APIRouter:
    router, reporter = APIRouter(), place.reporter
    latest: dict[str, Any] = {"version": -1}
    working = threading.Lock()

    @router.post("/progress")
    def progress(asked: Polling) -> dict[str, Any]:
        """Every page asks this all the time. One at a time waits for the figures of a change."""
        nonlocal latest
        with place.reading() as state:
            place.ranking.follow(state)
            rows = len(state.rows)
        place.ranking.wait_for(rows, WAIT_SECONDS)  # the first row comes before the figures
        if (len(place.ranking.chances) or place.ranking.failure) and working.acquire(False):
            try:
                with reporter.store.reading() as state:
                    if latest["version"] != len(state.records):
                        latest = _progress(place)
            finally:
                working.release()
        is_new = latest["version"] not in (-1, asked.known)
        return {"problems": place.ranking.problems, "progress": latest if is_new else None}

    @router.post("/download")
    def download(asked: Download) -> Response:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, asked.file)
            getattr(reporter, f"write_{path.stem}")(path)
            return Response(path.read_bytes(), media_type="application/octet-stream")

    return router


def _progress(place: Workplace) -> dict[str, Any]:
    """The status, and as HTML the view of progress and the notice of an audit or the stop."""
    store = place.reporter.store
    values = overview_of(store, place.reporter.policy.goal, place.words)
    status = values["status"]
    values |= {"sentences": sentences(status), "about_the_stop": about_the_stop(status)}
    share = place.reporter.policy.second_share
    values["awaited"] = awaited_opinions(store.state, share) if share > SECOND_SHARE else 0
    return {
        "version": len(store.state.records),
        "status": status,
        "counts": views.counts(store.state),
        "view": render("progress.html", **values),
        "banner": render("banner.html", **values).strip(),
    }
