"""`pu-keras start`, `pu-keras update` and `pu-keras status`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

import pu_keras
from pu_keras.cli import options as o
from pu_keras.utils import progress
from pu_keras.utils.commands import shown
from pu_keras.utils.errors import PUError

Criteria = Annotated[
    str | None, typer.Option(metavar="TEXT", help="What a positive is, in a sentence or two.")
]
Question = Annotated[
    str | None, typer.Option(metavar="TEXT", help="What reviewers are asked about each row.")
]


def _inputs(text: str) -> Any:
    return typer.Option(metavar="INPUT", help=f"{text} Can be repeated.")


def _output(text: str) -> Any:
    return typer.Option(metavar="FILE", help=text, rich_help_panel="Files to write")


@o.including(o.spelling)
def start(
    unlabeled: Annotated[
        list[Path], _inputs("A file or folder of references, documents or pictures.")
    ],
    out: o.OutFolder,
    positive: Annotated[list[Path] | None, _inputs("Known positives, in the same forms.")] = None,
    criteria: Criteria = None,
    question: Question = None,
    id: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Names the rows in every output.")
    ] = None,
    overwrite: o.Overwrite = False,
    **given: Any,
) -> None:
    """Make a folder that can be reviewed at once, without training."""
    options: dict[str, Any] = o.reader_options(given) | {"id": id, "overwrite": overwrite}
    options |= {"criteria": criteria, "question": question}
    pu_keras.start(unlabeled, positive=positive or None, out=out, **options)
    progress.say(f"Next: `{shown('review', out)}`")


def update(
    model: o.Model,
    verdicts: Annotated[
        list[Path] | None,
        typer.Option(metavar="SHEET", help="A filled sheet, or ids and verdicts. Can be repeated."),
    ] = None,
    data: Annotated[
        list[Path] | None, _inputs("New rows, or newer versions of known ones.")
    ] = None,
    positive: Annotated[list[Path] | None, _inputs("Further known positives.")] = None,
    negative: Annotated[list[Path] | None, _inputs("Further known negatives.")] = None,
    reviewer: Annotated[
        str | None, typer.Option(metavar="NAME", help="Who gave the verdicts that name nobody.")
    ] = None,
    same_cases: Annotated[
        bool,
        typer.Option("--same-cases", help="Known ids in --data name the same cases as before."),
    ] = False,
    new_cases: Annotated[
        bool,
        typer.Option("--new-cases", help="Every row of --data is a new case, whatever its id."),
    ] = False,
    decisions: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Final verdicts, which win over votes and labels."),
    ] = None,
    unmerge: Annotated[
        list[int] | None,
        typer.Option(metavar="ROW", help="This row is no duplicate after all. Can be repeated."),
    ] = None,
    criteria: Criteria = None,
    question: Question = None,
    no_train: Annotated[bool, typer.Option("--no-train", help="Only take them in.")] = False,
) -> None:
    """Take in sheets and new rows, and train again as before, on all that is known."""
    if same_cases and new_cases:
        raise PUError("Give only one of --same-cases and --new-cases.")
    if no_train and not (
        verdicts or data or positive or negative or decisions or unmerge or criteria or question
    ):
        raise PUError("--no-train needs something to take in, such as --verdicts or --data.")
    cases = "same" if same_cases else "new" if new_cases else None
    more: dict[str, Any] = {"decisions": decisions, "unmerge": unmerge or (), "train": not no_train}
    more |= {"positive": positive or None, "negative": negative or None, "reviewer": reviewer or ""}
    more |= {"criteria": criteria, "question": question}
    pu_keras.Search(model).update(verdicts or None, data or None, cases=cases, **more)
    progress.say(f"Updated {model}." + f" Read {model / 'report.html'} first." * (not no_train))


def status(
    model: o.Model,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
    recall: o.Recall = None,
    confidence: o.Confidence = None,
    found: Annotated[Path | None, _output("The found rows, as CSV or RIS.")] = None,
    excluded: Annotated[Path | None, _output("The rows that stand as no, as CSV or RIS.")] = None,
    conflicts: Annotated[Path | None, _output("The rows that reviewers disagree on.")] = None,
    duplicates: Annotated[Path | None, _output("The rows that were merged, as CSV.")] = None,
    ledger: Annotated[Path | None, _output("Every offer and verdict, as CSV.")] = None,
    record: Annotated[Path | None, _output("The whole search for an outsider, as HTML.")] = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Say how many positives are found and hidden, and whether you may stop."""
    from pu_keras.search.sentences import sentences

    files = {"found": found, "excluded": excluded, "conflicts": conflicts}
    files |= {"duplicates": duplicates, "ledger": ledger, "record": record}
    paths = {name: path for name, path in files.items() if path is not None}
    if overwrite and not paths:
        raise PUError("--overwrite has no effect without a file to write, such as --found.")
    if len({path.resolve() for path in paths.values()}) < len(paths):
        raise PUError(f"Give each of --{' and --'.join(paths)} a file of its own.")
    recall, confidence = o.stop_at(recall, confidence)
    search = pu_keras.Search(model, recall=recall, confidence=confidence)
    figures = search.status()
    for name, path in paths.items():
        getattr(search, f"write_{name}")(path, overwrite=overwrite)
        progress.say(f"Wrote {path}.")
    print(json.dumps(figures, indent=2) if as_json else "\n".join(sentences(figures)))
