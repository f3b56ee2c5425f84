"""The papers' experiments as recipes, their measured results, and trained models.

TensorFlow loads only when something trains or a model is loaded.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pu_keras.utils import progress
from pu_keras.utils.files import PathLike
from pu_keras.zoo import content

if TYPE_CHECKING:
    import keras

    from pu_keras.classifier.classifier import Classifier

__all__ = ["card", "estimate_time", "load", "load_generator", "network_file", "run", "table"]


def load(name: str) -> "Classifier":
    """A trained classifier. `pu-keras zoo list` shows the names.

    >>> load("dgan-mnist-8").model.input_shape
    (None, 28, 28, 1)
    """
    from pu_keras.classifier.classifier import Classifier

    return Classifier.load(content.model_part(name, "classifier"))


def load_generator(name: str) -> "keras.Model":
    """A trained GAN's generator: from standard normal noise to images in [0, 1].

    >>> load_generator("dgan-mnist-8").output_shape
    (None, 28, 28, 1)
    """
    import keras

    return keras.saving.load_model(content.model_part(name, "generator.keras"), compile=False)


def network_file(name: str) -> Path:
    """The `.keras` file of a trained model's network, which Keras loads without this package.

    >>> network_file("dgan-mnist-8").name
    'network.keras'
    """
    return content.model_part(name, "network.keras")


def card(name: str) -> str:
    """A trained model's card, as Markdown: its data, protocol, metrics and limits.

    >>> "## Limits" in card("dgan-mnist-8")
    True
    """

    return content.model_part(name, "card.md").read_text("utf-8")


def run(
    recipe: PathLike,
    out: PathLike = "zoo-results",
    *,
    data: PathLike | None = None,
    add: Sequence[PathLike] = (),
    only: Mapping[str, str] | None = None,
    shard: tuple[int, int] = (1, 1),
    steps: int | None = None,
    keep_models: bool = False,
    verbose: bool = True,
) -> Path:
    """Does the runs of a recipe that have no record yet, and returns the folder of its results.

    Args:
        recipe: A name from `pu-keras zoo list`, or a TOML file.
        out: The results go to a folder in it, which is named after the recipe.
        data: A folder of data sets. Those that it lacks come from TensorFlow Datasets.
        add: Python files, which are run. Each subclass of `Method` in them joins the recipe.
        only: Do only the runs with these labels on these axes, such as `{"method": "nnPU"}`.
            `"seed"` counts as an axis.
        shard: `(i, n)` does the i-th of n parts, counted from 1.
        steps: For a quick try, cut each stage to two epochs of this many steps.
        keep_models: Save each run's classifier and generator under `models/`.

    >>> run("dgan-fig6", only={"split.prior": "0.5"}, steps=2, verbose=False).name
    'dgan-fig6-2-steps'
    """
    from pu_keras.zoo import records, requests

    stored, sweep, groups = requests.prepare(recipe, out, data, add, only, shard, steps)
    sweep.keep = keep_models
    with progress.verbosity(verbose):
        sweep.rehearse(groups)
        records.write_recipe(sweep.folder, stored)
        sweep.run(groups)
    return sweep.folder


def estimate_time(
    recipe: PathLike,
    out: PathLike = "zoo-results",
    *,
    data: PathLike | None = None,
    add: Sequence[PathLike] = (),
    only: Mapping[str, str] | None = None,
    shard: tuple[int, int] = (1, 1),
    steps: int | None = None,
) -> float:
    """The seconds that `run` would take here, from a few steps of each kind of run.

    >>> estimate_time("dgan-fig6", only={"split.prior": "0.5"}) > 0
    True
    """
    from pu_keras.zoo import forecast, requests

    _, sweep, groups = requests.prepare(recipe, out, data, add, only, shard, steps)
    return forecast.seconds(sweep, groups)


def table(*results: PathLike, plot: PathLike | None = None, overwrite: bool = False) -> str:
    """A recipe's results as Markdown: mean ± standard error, beside the published figures.

    Args:
        results: A folder from `run`, or several from different machines. A recipe's name gives
            the results that come with pu-keras.
        plot: A PNG, SVG or PDF file to draw the recipe's figure in.

    >>> "| D-GAN |" in table("dgan-table2-digits")
    True
    """
    from pu_keras.zoo import figures, tables

    found = tables.Results.read(results)
    if plot is not None:
        figures.draw(found, Path(plot), overwrite)
    return tables.markdown(found)
