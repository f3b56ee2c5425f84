"""`train` and `estimate_prior`. They check their arguments before TensorFlow is imported."""

import json
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pu_keras.classifier import privacy
from pu_keras.data.pudata import PUData, check_data
from pu_keras.data.scenarios import CASE_CONTROL, SCENARIOS, SINGLE_SAMPLE
from pu_keras.estimates.scores import Estimate, HeldOut
from pu_keras.methods.registry import pu_methods
from pu_keras.reviewing.gathering import gather
from pu_keras.training.choice import MethodChoice
from pu_keras.utils import progress, threads
from pu_keras.utils.errors import PUError, check_choice, check_seed, check_share
from pu_keras.utils.files import PathLike
from pu_keras.utils.limits import Limits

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
    backbone: str | None = None,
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
        out: A folder to save the classifier to. With it, an interrupted call goes on where it
            stopped when it is repeated. `overwrite` and `private` are those of `Classifier.save`.
        time_budget: For `auto`, the seconds that training may take.
        max_size: For `auto`, the megabytes that the model's float32 weights may take.
        backbone: For `auto` on images, a keras-hub preset or its folder, or `"none"`.
        network: For a named method, the name of a network or a function from the input shape to
            one.
        epochs, batch_size, learning_rate: For a named method (the last stage of a two-stage one).
        options: For a named method, its own arguments, such as `{"weight": 0.3}`.
        precision: `"float32"`, `"mixed_float16"` (the default with a GPU) or `"mixed_bfloat16"`.

    >>> x = np.random.default_rng(0).normal(size=(600, 2))
    >>> data = PUData.simulate(x, x[:, 0] > 0, labeled_share=0.5)
    >>> train(data, verbose=False).predict([[2.0, 0.0], [-2.0, 0.0]]).tolist()
    [1, 0]
    """
    data, prior = checked(data, prior, out, overwrite, private)
    seed = check_seed(seed)
    if not isinstance(method, type):
        check_choice("method", method, ["auto", *pu_methods()])
    for_auto = _given(time_budget=time_budget, max_size=max_size, backbone=backbone)
    for_named = _given(
        network=network,
        epochs=epochs,
        batch_size=batch_size,
        learning_rate=learning_rate,
        options=options or None,
    )
    unused = list(for_named if method == "auto" else for_auto)
    if unused:
        raise PUError(
            f"`{unused[0]}` has no effect with the method {method!r}. Leave it out, or change that."
        )
    if question is not None and (private or not str(question).strip()):
        raise PUError(f"`question` must be some text, and can't go with `private`: {question!r}")
    limits = Limits(**for_auto)
    if method != "auto":
        MethodChoice(method, seed=seed, **for_named)
    with progress.verbosity(verbose):
        data, known, record = gather(verdicts, data, out if overwrite else None)
    own = _given(method=None if method == "auto" else method, prior=prior, seed=seed or None)
    own |= for_auto | for_named | _given(precision=precision, question=question)
    data = replace(data, origin=(data.origin or {}) | {"training": _as_json(own)})
    if "tensorflow" not in sys.modules:  # else its settings are the caller's
        if method == "auto":
            threads.keep_operations_whole(data.inputs.spec.tensors)
        threads.split_alike_everywhere()

    from pu_keras.training import routes

    run = routes.Run(data, known, record, prior, seed, precision, out, overwrite, private)
    with progress.verbosity(verbose):
        if method == "auto":
            return routes.automatic(run, limits)
        return routes.named_method(run, method, for_named)


def estimate_prior(
    data: Any,
    unlabeled: Any = None,
    *,
    scenario: str | None = None,
    seed: int = 0,
    verbose: bool = True,
) -> Estimate:
    """The share of positives in the population, with a 95% interval.

    `estimate_prior(data)` trains the automatic method on a `PUData` and uses its out-of-fold
    scores. `estimate_prior(positive_scores, unlabeled_scores)` uses your own model's scores, of
    rows that it didn't train on, in the given `scenario` (by default case-control).

    The estimate assumes that the labeled positives are a random sample of all positives. The
    interval also allows for obvious positives being labeled more often, and for overlap.

    >>> positive_scores, unlabeled_scores = [1.0] * 100, [1.0] * 300 + [0.0] * 700
    >>> round(estimate_prior(positive_scores, unlabeled_scores).estimate, 1)
    0.3
    """
    if unlabeled is None and scenario is not None:
        raise PUError("`scenario` goes with scores. A PUData knows its own.")
    if unlabeled is None:
        data, seed = check_data(data).encoded_by(None).without_copies(), check_seed(seed)
        from pu_keras.training import cross_fitting, fitting

        with progress.verbosity(verbose), fitting.training_policy(None):
            held = HeldOut.of(cross_fitting.cross_fit(data, Limits(), seed, None).scores, data)
    else:
        check_choice("scenario", scenario or CASE_CONTROL, SCENARIOS)
        held = HeldOut(data, unlabeled, scenario == SINGLE_SAMPLE)

    from pu_keras.estimates.labeling import Labeling

    return Labeling.of_scores(held).estimates(0.0)["prior"]


def checked(
    data: PUData, prior: float | None, out: PathLike | None, overwrite: bool, private: bool
) -> tuple[PUData, float | None]:
    """The data and the prior, after the checks that `train` and `tune` share."""
    data = check_data(data).encoded_by(None).without_copies()
    origin = (data.origin or {}) | ({} if out is None else {"out": str(Path(out).absolute())})
    data = replace(data, private=private, origin=origin)
    if private:
        privacy.check_spec(data.spec)
    if out is None and (overwrite or private):
        raise PUError("`overwrite` and `private` have no effect without `out`.")
    if prior is not None:
        prior = check_share("prior", prior)
        if data.single_sample and prior < data.labeled.mean():
            progress.say(
                f"Warning: the prior, {prior:.3g}, can't be right: it is the share of positives "
                f"among all rows, and {data.labeled.mean():.3g} of them are labeled already."
            )
    return data, prior


def _as_json(arguments: dict[str, Any]) -> dict[str, Any] | None:
    """The `arguments` as a folder keeps them, or None if one is a function or the like."""
    with suppress(TypeError, ValueError):
        return dict(json.loads(json.dumps(arguments, allow_nan=False)))
    return None


def _given(**arguments: Any) -> dict[str, Any]:
    """The arguments that aren't None, with NumPy's numbers as Python's, which JSON can hold."""
    return {
        name: value.item() if isinstance(value, np.generic) else value
        for name, value in arguments.items()
        if value is not None
    }
