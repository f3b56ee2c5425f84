"""The commands: a thin layer over the public functions."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

from pu_keras import __version__, progress
from pu_keras.cli import options as o
from pu_keras.cli import zoo
from pu_keras.errors import PUError, check_share
from pu_keras.files import check_free

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

app.add_typer(zoo.app, name="zoo")

METHOD_HELP = (
    "auto, upu, nnpu, dist-pu, vpu, vpu-prior, vpu-mixed, vpu-r2, vpu-r3, vpu-dual, tedn, "
    "rank-pruning, dgan, dgan-ls, pgan, pgan-ls, genpu or discriminator."
)


def _auto(text: str, **more: Any) -> Any:
    return typer.Option(help=text, rich_help_panel="The automatic method", **more)


def _named(text: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Named methods", **more)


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


@app.command()
def demo(
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where to write. By default a new pu-keras-demo folder."),
    ] = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Find the even digits from 200 examples, export the model and run the TFLite file."""
    o.library()
    from pu_keras.cli.demo import run

    run(out, overwrite)


@app.command()
def train(
    out: o.OutFolder,
    table: o.Table = None,
    positive: o.Positive = None,
    unlabeled: o.Unlabeled = None,
    label: o.Label = None,
    positive_value: o.PositiveValue = None,
    scenario: o.Scenario = None,
    group: o.Group = None,
    time: o.Time = None,
    image_size: o.ImageSize = None,
    method: Annotated[str, typer.Option(help=METHOD_HELP)] = "auto",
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
        str | None, _auto("For images: a keras-hub preset, its folder, or none.")
    ] = None,
    network: Annotated[
        str | None, _named("compact, paper, mlp, lenet, nnpu-mlp, vpu-mlp or vpu-convnet.")
    ] = None,
    epochs: Annotated[int | None, _named("Epochs of the last stage (20).")] = None,
    batch_size: Annotated[int | None, _named("Rows of P, and of U, in a batch (64).")] = None,
    learning_rate: Annotated[float | None, _named("The last stage's highest rate (0.002).")] = None,
    settings: Annotated[
        list[str] | None,
        _named("One of the method's own arguments.", "--set", metavar="NAME=VALUE"),
    ] = None,
    kinds: o.Kinds = None,
    keep: o.Keep = None,
    header: o.Header = None,
    separator: o.Separator = None,
    decimal: o.Decimal = None,
    date_order: o.DateOrder = None,
    encoding: o.Encoding = None,
    sheet: o.Sheet = None,
) -> None:
    """Train a classifier and write it with its report. Repeat an interrupted command to resume."""
    given = dict(locals())
    options = {name: o.literal(value) for name, value in o.pairs("--set", settings).items()}
    passed = "method prior seed precision time_budget max_size backbone"
    passed += " network epochs batch_size learning_rate"
    with _training(given) as common:
        o.library().train(
            **common, **{name: given[name] for name in passed.split()}, options=options
        )


@app.command()
def tune(
    out: o.OutFolder,
    table: o.Table = None,
    positive: o.Positive = None,
    unlabeled: o.Unlabeled = None,
    label: o.Label = None,
    positive_value: o.PositiveValue = None,
    scenario: o.Scenario = None,
    group: o.Group = None,
    time: o.Time = None,
    image_size: o.ImageSize = None,
    method: Annotated[
        list[str] | None, typer.Option(help="A method to tune (vpu). Can be repeated.")
    ] = None,
    tuner: Annotated[str, typer.Option(help="random, hyperband or bayesian.")] = "random",
    trials: Annotated[int, typer.Option(help="The most trials to run.")] = 20,
    epochs: Annotated[int, typer.Option(help="The most epochs in a trial.")] = 20,
    prior: o.Prior = None,
    seed: o.Seed = 0,
    overwrite: o.Overwrite = False,
    private: o.Private = False,
    kinds: o.Kinds = None,
    keep: o.Keep = None,
    header: o.Header = None,
    separator: o.Separator = None,
    decimal: o.Decimal = None,
    date_order: o.DateOrder = None,
    encoding: o.Encoding = None,
    sheet: o.Sheet = None,
) -> None:
    """Search a method's settings with KerasTuner, and write the best classifier with its report."""
    with _training(dict(locals())) as common:
        o.library().tune(
            **common,
            method=method or "vpu",
            tuner=tuner,
            trials=trials,
            epochs=epochs,
            prior=prior,
            seed=seed,
        )


@app.command()
def predict(
    model: o.Model,
    source: Annotated[
        Path, typer.Argument(metavar="INPUT", help="A table, a .npy file or images.")
    ],
    out: Annotated[Path, typer.Option(help="The CSV file to write.")],
    prior: o.NewPrior = None,
    threshold: o.Threshold = None,
    target_precision: o.TargetPrecision = None,
    target_recall: o.TargetRecall = None,
    overwrite: o.Overwrite = False,
    keep: o.Keep = None,
    header: o.Header = None,
    separator: o.Separator = None,
    decimal: o.Decimal = None,
    date_order: o.DateOrder = None,
    encoding: o.Encoding = None,
    sheet: o.Sheet = None,
) -> None:
    """Write each row's probability and prediction."""
    options = o.table_options(dict(locals()))
    if out.exists() and source.exists() and out.samefile(source):
        raise PUError(f"--out must not be the input, which it would destroy. Received: {out}")
    check_free(out, overwrite)
    classifier = _load(model, prior, threshold, target_precision, target_recall)
    classifier.write_scores(source, out, overwrite=overwrite, **options)
    progress.say(f"Wrote {out}.")


@app.command()
def export(
    model: o.Model,
    out: Annotated[
        Path, typer.Option(help="A .tflite file, or the folder for a SavedModel's versions.")
    ],
    format: Annotated[
        str | None, typer.Option(help="saved_model or tflite. By default it follows --out.")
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
    overwrite: o.Overwrite = False,
) -> None:
    """Write a SavedModel or a TFLite file, and check it in a new process."""
    classifier = _load(model, prior, threshold, target_precision, target_recall)
    classifier.export(
        out, format=format, quantize=quantize, data=data, version=version, overwrite=overwrite
    )


@contextmanager
def _training(given: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yields the arguments that `train` and `tune` share, and says how the run ended."""
    out = given["out"]
    if not os.environ.get("TF_CONFIG"):  # else the chief checks, and tells the others
        check_free(out, given["overwrite"], folder=True)
    if given["prior"] is not None:
        check_share("--prior", given["prior"])
    data = o.read_data(given)
    try:
        yield {"data": data, **{name: given[name] for name in ("out", "overwrite", "private")}}
    except KeyboardInterrupt:
        progress.say("Interrupted. Repeat the command to go on from the last checkpoint.")
        raise
    from pu_keras import replicas

    with replicas.cluster() if replicas.tasks() > 1 else nullcontext() as strategy:
        if not replicas.is_chief(strategy):
            progress.say("Done. The chief writes the model folder.")
            return
    progress.say(
        f"Wrote {out}. Read {out / ('report.json' if given['private'] else 'report.html')} first."
    )


def _load(
    model: Path,
    prior: float | None,
    threshold: float | None,
    precision: float | None,
    recall: float | None,
) -> Any:
    if sum(value is not None for value in (threshold, precision, recall)) > 1:
        raise PUError("Give only one of --threshold, --target-precision and --target-recall.")
    classifier = o.library().Classifier.load(model).adjusted(prior=prior)
    if precision is None and recall is None:
        return classifier.adjusted(threshold=threshold)
    threshold = classifier.threshold_for(precision=precision, recall=recall)
    classifier = classifier.adjusted(threshold=threshold)
    found = classifier.evaluate()
    shown = ("{} {:.0%} ({:.0%} to {:.0%})".format(n, *found[n]) for n in ("precision", "recall"))
    progress.say(f"The threshold is {threshold:.6g}, for an estimated {' and '.join(shown)}.")
    return classifier
