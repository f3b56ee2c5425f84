"""The list of commands. Each is a thin layer over the public functions, in a file of its own."""

from typing import Annotated

import typer

from pu_keras.cli import (
    compare,
    demo,
    evaluate,
    export,
    predict,
    review,
    search,
    serve,
    train,
    tune,
    zoo,
)
from pu_keras.version import __version__

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

app.command()(demo.demo)
app.command()(train.train)
app.command()(search.start)
app.command()(review.review)
app.command()(search.update)
app.command()(search.status)
app.command()(predict.predict)
app.command()(evaluate.evaluate)
app.command()(export.export)
app.command()(serve.serve)
app.command()(tune.tune)
app.command()(compare.compare)
app.add_typer(zoo.app, name="zoo")


def _version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, help="Print the version.")
    ] = False,
) -> None:
    """Train a classifier from labeled positives and unlabeled data, without negatives."""
