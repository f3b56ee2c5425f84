"""`train`: the library's training, inside a search that keeps the rows and the verdicts."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from pu_keras.data.pudata import PUData
from pu_keras.search.training_session import new_search
from pu_keras.training.one_call import checked, train_classifier
from pu_keras.training.options import TrainingOptions
from pu_keras.utils import progress
from pu_keras.utils.errors import PUError
from pu_keras.utils.files import PathLike

if TYPE_CHECKING:
    import keras

    from pu_keras.classifier.classifier import Classifier


def train(
    data: PUData,
    *,
    method: str | type = "auto",
    verdicts: Any = None,
    question: str | None = None,
    prior: float | None = None,
    seed: int = 0,
    out: PathLike | None = None,
    overwrite: bool = False,
    private: bool = False,
    time_budget: float | None = None,
    max_size: float | None = None,
    backbone: Any = None,
    network: "str | Callable[[Any], keras.Model] | None" = None,
    epochs: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    options: dict[str, Any] | None = None,
    precision: str | None = None,
    verbose: bool = True,
) -> "Classifier":
    """Trains a calibrated classifier, with its report and a ranking of the hidden positives.

    A named method follows `TF_CONFIG`: every worker makes the same call, and the chief writes.

    Args:
        method: `"auto"`, a name from docs/reference/methods.md, or a subclass of `Method`.
        verdicts: A filled sheet from `review`, a table of ids and verdicts, or a list of such, as
            files or frames. With a sheet, the report rests on the review. The verdicts in the
            ledger of `out` count too.
        question: What reviewers are asked about each row.
        prior: The share of positives in the population. It is estimated if not given.
        out: A folder for the classifier and a copy of the rows. With it, an interrupted call goes
            on when it is repeated. `overwrite` and `private` are those of `Classifier.save`.
        time_budget: For `auto`, the seconds that training may take.
        max_size: For `auto`, the megabytes that the model's float32 weights may take.
        backbone: For `auto`, a keras-hub preset or its folder, a `.keras` file, a Keras model, a
            zoo model's name, or `"none"`.
        network: For a named method, the name of a network or a function from the input shape to
            one.
        epochs, batch_size, learning_rate: For a named method (the last stage of a two-stage one).
        options: For a named method, its own arguments, such as `{"weight": 0.3}`.
        precision: `"float32"`, `"mixed_float16"` (the default with a GPU) or `"mixed_bfloat16"`.

    >>> import numpy as np
    >>> x = np.random.default_rng(0).normal(size=(600, 2))
    >>> data = PUData.simulate(x, x[:, 0] > 0, labeled_share=0.5)
    >>> train(data, verbose=False).predict([[2.0, 0.0], [-2.0, 0.0]]).tolist()
    [1, 0]
    """
    data, prior = checked(data, prior, out, overwrite, private)
    for_auto, for_named = (time_budget, max_size, backbone), (network, epochs, batch_size)
    chosen = TrainingOptions(
        method, prior, seed, precision, *for_auto, *for_named, learning_rate, options
    )
    if question is not None and (private or not str(question).strip()):
        raise PUError(f"`question` must be some text, and can't go with `private`: {question!r}")
    if out is not None and hasattr(backbone, "to_json"):
        from pu_keras.classifier.scorer import check_no_lambda

        check_no_lambda(backbone.to_json())
    about = {"training": chosen.to_json(), "question": question, "verdicts": verdicts}
    with progress.verbosity(verbose), new_search(data, out, overwrite, private, **about) as session:
        return session.attached(
            train_classifier(session.data, chosen, session.verdicts, session.output)
        )
