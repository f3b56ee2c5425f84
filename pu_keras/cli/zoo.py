"""`pu-keras zoo`."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

from pu_keras import zoo
from pu_keras.cli import options as o
from pu_keras.utils import progress
from pu_keras.utils.errors import PUError

app = typer.Typer(no_args_is_help=True, help="The papers' experiments, and trained models.")


@app.command("list")
def list_all() -> None:
    """Show the trained models and the recipes."""
    from pu_keras.zoo import content, recipes, tables

    print('Trained models (pu.zoo.load("NAME"))')
    for name, summary in content.model_summaries().items():
        print(f"  {name:<28}{summary}")
    print("\nRecipes (* has measured results: pu-keras zoo table NAME)")
    for name in recipes.names():
        ours = tables.Results.read([name])
        runs = f"{len(ours.done)} of {ours.total} runs done"
        print(f"{'*' if ours.done else ' '} {name:<26}{runs:>22}  {ours.recipe.title}")


@app.command()
def run(
    recipe: Annotated[str, typer.Argument(help="A name from `zoo list`, or a TOML file.")],
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Gets a folder for each recipe's results.")
    ] = Path("zoo-results"),
    data: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Local data sets. Others come from TensorFlow Datasets."),
    ] = None,
    add: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE.py", help="Run this file, and add the methods that it defines."),
    ] = None,
    only: Annotated[
        list[str] | None, typer.Option(metavar="AXIS=LABEL", help="Do only these runs.")
    ] = None,
    shard: Annotated[str, typer.Option(metavar="I/N", help="Do the I-th of N parts.")] = "1/1",
    steps: Annotated[
        int | None, typer.Option(help="For a quick try: two epochs of this many steps a stage.")
    ] = None,
    keep_models: Annotated[
        bool, typer.Option("--keep-models", help="Save each classifier and generator.")
    ] = False,
    estimate: Annotated[
        bool, typer.Option("--estimate-time", help="Only say how long the runs would take.")
    ] = False,
) -> None:
    """Run a recipe and print its table. Repeat an interrupted command to resume."""
    parts = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", shard)
    if not parts:
        raise PUError(f"--shard must have the form I/N, such as 1/4. Received: {shard!r}")
    chosen = dict(text.partition("=")[::2] for text in only or [])
    if len(chosen) < len(only or []):
        raise PUError(f"--only must name each axis once. Received: {only}")
    asked: dict[str, Any] = {"data": data, "add": add or (), "only": chosen, "steps": steps}
    asked["shard"] = int(parts[1]), int(parts[2])
    if estimate and keep_models:
        raise PUError("--keep-models has no effect with --estimate-time.")
    if estimate:
        from pu_keras.zoo.sweep import duration

        print(f"About {duration(zoo.estimate_time(recipe, out, **asked))} on this machine.")
        return
    try:
        folder = zoo.run(recipe, out, keep_models=keep_models, **asked)
    except KeyboardInterrupt:
        progress.say("Interrupted. Repeat the command to go on.")
        raise
    print(zoo.table(folder), end="")
    progress.say(f"The records are in {folder}.")


@app.command()
def table(
    results: Annotated[
        list[str],
        typer.Argument(help="Folders from `zoo run`, or a recipe's name for our own results."),
    ],
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the figure, as PNG, SVG or PDF.")
    ] = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Print results as Markdown, beside the published figures."""
    if overwrite and plot is None:
        raise PUError("--overwrite has no effect without --plot.")
    print(zoo.table(*results, plot=plot, overwrite=overwrite), end="")
