"""`pu-keras train`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import pu_keras
from pu_keras.cli import options as o
from pu_keras.cli.training_data import read_data, training, with_data
from pu_keras.methods.registry import pu_methods
from pu_keras.utils.errors import check_choice

METHOD_HELP = f"One of auto, {', '.join(pu_methods())}."


def _auto(text: str, **more: Any) -> Any:
    return typer.Option(help=text, rich_help_panel="The automatic method", **more)


def _named(text: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Named methods", **more)


@with_data
def train(
    out: o.OutFolder,
    method: Annotated[str, typer.Option(help=METHOD_HELP)] = "auto",
    verdicts: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="SHEET",
            help="A filled sheet from `review`, or a file of ids and verdicts. Can be repeated.",
        ),
    ] = None,
    question: Annotated[
        str | None, typer.Option(metavar="TEXT", help="What reviewers are asked about each row.")
    ] = None,
    prior: o.Prior = None,
    seed: o.Seed = 0,
    precision: Annotated[
        str | None,
        typer.Option(help="float32, mixed_float16 (the default with a GPU) or mixed_bfloat16."),
    ] = None,
    overwrite: o.Overwrite = False,
    private: o.Private = False,
    time_budget: Annotated[
        float | None, _auto("How long training may take.", metavar="SECONDS")
    ] = None,
    max_size: Annotated[float | None, _auto("How large the weights may be.", metavar="MB")] = None,
    backbone: Annotated[
        str | None,
        _auto("A keras-hub preset or its folder, a .keras file, a zoo model's name, or none."),
    ] = None,
    network: Annotated[
        str | None,
        _named("compact, paper, mlp, lenet, nnpu-mlp, nnpu-convnet, vpu-mlp or vpu-convnet."),
    ] = None,
    epochs: Annotated[int | None, _named("Epochs of the last stage (20).")] = None,
    batch_size: Annotated[int | None, _named("Rows of P, and of U, in a batch (64).")] = None,
    learning_rate: Annotated[float | None, _named("The last stage's highest rate (0.002).")] = None,
    settings: Annotated[
        list[str] | None,
        _named("One of the method's own arguments.", "--set", metavar="NAME=VALUE"),
    ] = None,
    **given: Any,
) -> None:
    """Train a classifier and write it with its report. Repeat an interrupted command to resume."""
    check_choice("method", method, ["auto", *pu_methods()])
    options = {name: o.literal(value) for name, value in o.pairs("--set", settings).items()}
    with training(out, overwrite, private, prior):
        data = read_data(given)
        pu_keras.train(
            data,
            method=method,
            verdicts=verdicts,
            question=question,
            prior=prior,
            seed=seed,
            out=out,
            overwrite=overwrite,
            private=private,
            time_budget=time_budget,
            max_size=max_size,
            backbone=backbone,
            network=network,
            epochs=epochs,
            batch_size=batch_size,
            learning_rate=learning_rate,
            options=options,
            precision=precision,
        )
