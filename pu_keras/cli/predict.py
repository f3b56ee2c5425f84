"""`pu-keras predict`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from pu_keras.cli import options as o
from pu_keras.cli.loading import check_adjustments, load
from pu_keras.cli.threads import read_ahead
from pu_keras.utils import progress
from pu_keras.utils.threads import keep_operations_whole

Input = Annotated[
    Path, typer.Argument(metavar="INPUT", help="A table, a .npy file, or images or text files.")
]
Strict = Annotated[
    bool,
    typer.Option("--strict", help="Refuse input that plainly differs from the training data."),
]


@o.including(o.spelling)
def predict(
    model: o.Model,
    source: Input,
    out: Annotated[Path, typer.Option(help="The CSV file to write.")],
    top: Annotated[
        int | None, typer.Option(metavar="N", help="Write only the N highest rows, ranked.")
    ] = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Add the three values that raise each score most.")
    ] = False,
    only_open: Annotated[
        bool, typer.Option("--open", help="Leave out the rows that are labeled or judged.")
    ] = False,
    strict: Strict = False,
    prior: o.NewPrior = None,
    threshold: o.Threshold = None,
    target_precision: o.TargetPrecision = None,
    target_recall: o.TargetRecall = None,
    overwrite: o.Overwrite = False,
    **given: Any,
) -> None:
    """Write each row's probability and prediction."""
    from pu_keras.classifier.manifest import read_spec
    from pu_keras.classifier.new_input import NewInput, check_scores_target

    adjustments = prior, threshold, target_precision, target_recall
    check_adjustments(*adjustments)
    check_scores_target(source, out, overwrite, top)
    spec = read_spec(model)
    keep_operations_whole(spec.tensors)
    options = o.reader_options(given)
    if only_open:
        from pu_keras.search.open_rows import with_signs
        from pu_keras.search.opening import open_store

        rows = with_signs(spec, source, options, open_store(model))
    else:
        rows = NewInput.open(spec, source, **options)
    rows = replace(rows, chunks=read_ahead(rows.chunks))
    classifier = load(model, *adjustments)
    classifier.write_scores(rows, out, overwrite=overwrite, explain=explain, strict=strict, top=top)
    progress.say(f"Wrote {out}.")
