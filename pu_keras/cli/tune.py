"""`pu-keras tune`."""

from typing import Annotated, Any

import typer

import pu_keras
from pu_keras.cli import options as o
from pu_keras.cli.training_data import read_data, training, with_data
from pu_keras.methods.registry import pu_methods
from pu_keras.utils.errors import check_choice


@with_data
def tune(
    out: o.OutFolder,
    method: Annotated[
        list[str] | None, typer.Option(help="A method to tune (vpu). Can be repeated.")
    ] = None,
    tuner: Annotated[str, typer.Option(help="random, hyperband or bayesian.")] = "random",
    trials: Annotated[int, typer.Option(help="The most trials to run.")] = 20,
    epochs: Annotated[int, typer.Option(help="The most epochs in a trial.")] = 20,
    prior: o.Prior = None,
    seed: o.Seed = 0,
    precision: Annotated[
        str | None,
        typer.Option(help="float32, mixed_float16 (the default with a GPU) or mixed_bfloat16."),
    ] = None,
    overwrite: o.Overwrite = False,
    private: o.Private = False,
    **given: Any,
) -> None:
    """Search a method's settings with KerasTuner, and write the best classifier with its report."""
    for name in method or []:
        check_choice("method", name, pu_methods())
    with training(out, overwrite, private, prior):
        data = read_data(given)
        pu_keras.tune(
            data,
            method=method or "vpu",
            tuner=tuner,
            trials=trials,
            epochs=epochs,
            prior=prior,
            seed=seed,
            out=out,
            overwrite=overwrite,
            private=private,
            precision=precision,
        )
