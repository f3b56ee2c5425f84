"""`pu-keras review`."""

import signal
from pathlib import Path
from typing import Annotated, Any

import typer

import pu_keras
from pu_keras.cli import options as o
from pu_keras.utils import progress
from pu_keras.utils.commands import shown
from pu_keras.utils.errors import PUError, needs_extra


def _sheet(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="A sheet")


def review(
    model: o.Model,
    port: Annotated[
        int | None, typer.Option(help="The page's port. By default a free one.")
    ] = None,
    second_share: Annotated[
        float | None, typer.Option(help="The share of rows that a second reviewer gets (0.1).")
    ] = None,
    draw_share: Annotated[
        float | None,
        typer.Option(
            help="The share of rows drawn at random, from 0 (only find) to 1 (only measure)."
        ),
    ] = None,
    recall: o.Recall = None,
    confidence: o.Confidence = None,
    out: Annotated[
        Path | None, _sheet("Write a .csv or .xlsx sheet, or an .html page, and serve nothing.")
    ] = None,
    count: Annotated[int | None, _sheet("How many unlabeled rows to draw (200).")] = None,
    top: Annotated[int | None, _sheet("Add this many of the likeliest suspects.")] = None,
    data: Annotated[
        list[Path] | None,
        _sheet(
            "The training input with the unlabeled rows, if the folder doesn't hold them, as a "
            "private one doesn't. Repeat it for further training files."
        ),
    ] = None,
    seed: Annotated[int | None, _sheet("Seeds the draw.")] = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Judge rows on a live page at 127.0.0.1, or with --out on a sheet."""
    for_page = {
        "port": port,
        "second-share": second_share,
        "draw-share": draw_share,
        "recall": recall,
        "confidence": confidence,
    }
    for_sheet = {
        "count": count,
        "top": top,
        "data": data,
        "seed": seed,
        "overwrite": overwrite or None,
    }
    for name, value in (for_sheet if out is None else for_page).items():
        if value is not None:
            raise PUError(f"--{name} has no effect {'without' if out is None else 'with'} --out.")
    if out is None:
        recall, confidence = o.stop_at(recall, confidence)
        shares: dict[str, Any] = {"second_share": 0.1 if second_share is None else second_share}
        shares |= {"draw_share": draw_share, "recall": recall, "confidence": confidence}
        return _serve(pu_keras.Search(model, **shares), model, port or 0)

    given: dict[str, Any] = {name: value for name, value in for_sheet.items() if value is not None}
    pu_keras.review(model, out, **given)


def _serve(search: Any, model: Path, port: int) -> None:
    try:
        from pu_keras.search.web import server
    except ImportError as error:
        message = needs_extra("The live page", "serve", error)
        raise PUError(f"{message} A sheet needs nothing more: pass --out sheet.html.") from None
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # being stopped is no failure
    server.serve(search, port)
    progress.say(f"Stopped. To train on the answers, run `{shown('update', model)}`.")
