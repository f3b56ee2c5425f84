"""The options that several commands share, and what they stand for."""

import inspect
import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from pu_keras.utils.errors import PUError

Command = Callable[..., None]


def including(*groups: Command) -> Callable[[Command], Command]:
    """Gives a command the parameters of `groups` too. They arrive in its `**given`."""

    def extended(command: Command) -> Command:
        parameters = [
            parameter.replace(kind=parameter.KEYWORD_ONLY)
            for function in (command, *groups)
            for parameter in inspect.signature(function).parameters.values()
            if parameter.kind is not parameter.VAR_KEYWORD
        ]
        command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {each.name: each.annotation for each in parameters}
        return command

    return extended


def table_option(text: str, *names: str, **more: Any) -> Any:
    """An option in the panel on reading tables."""
    return typer.Option(*names, help=text, rich_help_panel="Reading tables", **more)


def spelling(
    keep: Annotated[
        list[str] | None,
        table_option("Copy this column into the output. Can be repeated.", metavar="COLUMN"),
    ] = None,
    header: Annotated[
        bool | None, table_option("Whether the first row holds names.", "--header/--no-header")
    ] = None,
    separator: Annotated[str | None, table_option("The character between cells.")] = None,
    decimal: Annotated[str | None, table_option("The decimal mark: . or ,")] = None,
    date_order: Annotated[str | None, table_option("dmy, mdy or ymd.")] = None,
    encoding: Annotated[str | None, table_option("The text encoding.")] = None,
    sheet: Annotated[str | None, table_option("The sheet of an xlsx file.")] = None,
    infinite: Annotated[
        str | None, table_option("Give `missing` to read infinite cells as missing.")
    ] = None,
    missing_value: Annotated[
        list[str] | None,
        table_option("Read this value as missing too. Can be repeated.", metavar="V"),
    ] = None,
) -> None:
    """The options for reading any table."""


def reader_options(given: dict[str, Any], group: Command = spelling) -> dict[str, Any]:
    """Those of a group's options that were given."""
    values = {name: given[name] for name in inspect.signature(group).parameters}
    return {name: value for name, value in values.items() if value not in (None, [], ())}


Model = Annotated[Path, typer.Argument(metavar="DIR", help="A model folder.")]
OutFolder = Annotated[Path, typer.Option(metavar="DIR", help="The model folder to write.")]
Prior = Annotated[
    float | None,
    typer.Option(help="The share of positives in the population. Estimated if not given."),
]
NewPrior = Annotated[
    float | None, typer.Option(help="Adjust to a population with this share of positives.")
]
Threshold = Annotated[
    float | None, typer.Option(help="Call rows positive from this probability on.")
]
TargetPrecision = Annotated[
    float | None, typer.Option(help="Choose the threshold for this estimated precision.")
]
TargetRecall = Annotated[
    float | None, typer.Option(help="Choose the threshold for this estimated recall.")
]
Recall = Annotated[
    float | None, typer.Option(help="The share of the positives to find before stopping (0.95).")
]
Confidence = Annotated[float | None, typer.Option(help="How sure the stop must be (0.95).")]
Seed = Annotated[int, typer.Option(help="Seeds splits, weights and batches.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the output if it exists.")]
Private = Annotated[
    bool, typer.Option("--private", help="Keep no training row, no name and no path.")
]


def stop_at(recall: float | None, confidence: float | None) -> tuple[float, float]:
    return 0.95 if recall is None else recall, 0.95 if confidence is None else confidence


def pairs(flag: str, values: list[str] | None) -> dict[str, str]:
    """`NAME=VALUE` arguments."""
    for value in values or []:
        if "=" not in value:
            raise PUError(f"{flag} must have the form NAME=VALUE. Received: {value!r}")
    return {name: value for name, _, value in (text.rpartition("=") for text in values or [])}


def literal(text: str) -> Any:
    """A number, true, false or none, and otherwise the text."""
    try:
        return json.loads(text.lower().replace("none", "null"))
    except ValueError:
        return text
