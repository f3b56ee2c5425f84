"""Scoring over HTTP, and on a Spark cluster. See docs/reference/serving.md.

Each function imports its extra only when it is called.
"""

from typing import TYPE_CHECKING, Any

from pu_keras.utils import progress
from pu_keras.utils.errors import PUError, needs_extra
from pu_keras.utils.files import PathLike

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

    from pu_keras.classifier.classifier import Classifier

__all__ = ["score_spark", "serve"]


def serve(
    path: PathLike,
    *,
    name: str = "classifier",
    host: str = "127.0.0.1",
    port: int = 8501,
    custom_objects: dict[str, Any] | None = None,
    verbose: bool = True,
) -> None:
    """Answers TensorFlow Serving's REST API with a model folder, until it is interrupted.

    It takes up a new model when the folder changes. It has no authentication.

    Args:
        name: The model's name in the address, as in `/v1/models/classifier:predict`.
        host: The address to listen on. The default is open to this machine alone.
        port: The port to listen on. With 0, a free one is chosen and announced.
        custom_objects: See `Classifier.load`.

    >>> pu.serving.serve("model", port=8501)  # doctest: +SKIP
    >>> pu.serving.serve("nowhere")
    Traceback (most recent call last):
    pu_keras.utils.errors.PUError: nowhere is not a model folder: it does not exist.
    """
    try:
        from pu_keras.serving import server
    except ImportError as error:
        raise PUError(needs_extra("Serving over HTTP", "serve", error)) from error
    with progress.verbosity(verbose):
        server.run(path, name, host, port, custom_objects)


def score_spark(
    classifier: "Classifier | PathLike",
    frame: "DataFrame",
    *,
    custom_objects: dict[str, Any] | None = None,
    check: bool = True,
    **options: Any,
) -> "DataFrame":
    """Returns the Spark `frame` with two more columns, `probability` and `prediction`.

    The model travels with the job, without any training row, so the workers need pu-keras but no
    shared disk. Each worker process loads it once.

    Args:
        classifier: A classifier, or a model folder on the driver.
        frame: It has the table's columns, or a column for each of the model's inputs.
        custom_objects: See `Classifier.load`.
        check: Whether to warn, as `predict` does, if a random sample of the frame plainly differs
            from the training data. That takes one more pass over it. A stream isn't checked.
        options: `decimal` and `date_order`, for a table's numbers and dates that are strings.

    >>> scored = pu.serving.score_spark("model", spark.read.parquet("new"))  # doctest: +SKIP
    """
    try:
        from pu_keras.serving import spark
    except ImportError as error:
        raise PUError(needs_extra("Scoring on Spark", "spark", error)) from error
    return spark.score(classifier, frame, custom_objects, check, options)
