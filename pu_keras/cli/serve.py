"""`pu-keras serve`."""

import signal
from typing import Annotated

import typer

from pu_keras import serving
from pu_keras.cli import options as o


def serve(
    model: o.Model,
    name: Annotated[str, typer.Option(help="The model's name in the address.")] = "classifier",
    host: Annotated[
        str, typer.Option(help="The address to listen on. There is no authentication.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(help="The port to listen on. 0 picks a free one.")] = 8501,
) -> None:
    """Answer TensorFlow Serving's REST API, and take up a retrained model when DIR changes."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # being stopped is no failure
    serving.serve(model, name=name, host=host, port=port)
