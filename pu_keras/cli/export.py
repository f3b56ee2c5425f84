"""`pu-keras export`."""

from pathlib import Path
from typing import Annotated

import typer

from pu_keras.cli import options as o
from pu_keras.cli.loading import load


def export(
    model: o.Model,
    out: Annotated[
        Path,
        typer.Option(help="A .tflite or .onnx file, or the folder for a SavedModel's versions."),
    ],
    format: Annotated[
        str | None,
        typer.Option(
            help="saved_model, tflite, onnx, or folder for a model folder without any row. By "
            "default it follows --out."
        ),
    ] = None,
    quantize: Annotated[str | None, typer.Option(help="float16 or int8, for TFLite.")] = None,
    prior: o.NewPrior = None,
    threshold: o.Threshold = None,
    target_precision: o.TargetPrecision = None,
    target_recall: o.TargetRecall = None,
    data: Annotated[
        Path | None, typer.Option(help="Input to calibrate int8 and check the export on.")
    ] = None,
    version: Annotated[
        int | None, typer.Option(help="The SavedModel's version. By default the next.")
    ] = None,
    edge_runner: Annotated[
        bool,
        typer.Option("--edge-runner", help="Also write edge_runner.py beside the TFLite file."),
    ] = False,
    overwrite: o.Overwrite = False,
) -> None:
    """Write a SavedModel, a TFLite or an ONNX file, and check it in a new process."""
    classifier = load(model, prior, threshold, target_precision, target_recall)
    classifier.export(
        out,
        format=format,
        quantize=quantize,
        data=data,
        version=version,
        overwrite=overwrite,
        edge_runner=edge_runner,
    )
