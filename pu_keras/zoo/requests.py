"""What a sweep is asked for: the recipe, added methods, and which of its runs."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from pu_keras.training.own_methods import methods_in
from pu_keras.utils.errors import PUError, check_choice, check_count
from pu_keras.utils.files import PathLike, check_free
from pu_keras.zoo import builders, datasets, recipes, records
from pu_keras.zoo.recipes import Recipe, Run
from pu_keras.zoo.sweep import Sweep
from pu_keras.zoo.tables import axis_name


def prepare(
    name: PathLike,
    out: PathLike,
    data: PathLike | None,
    add: Sequence[PathLike],
    only: Mapping[str, str] | None,
    shard: tuple[int, int],
    steps: int | None,
) -> tuple[Recipe, Sweep, list[list[Run]]]:
    """The recipe with the added methods, its sweep, and the groups of runs to do."""
    path = recipes.locate(name)
    recipe = recipes.load(path)
    folder = Path(out) / (path.stem + ("" if steps is None else f"-{steps}-steps"))
    check_free(folder, True, folder=True)
    if data is not None and not Path(data).is_dir():
        raise PUError(f"`data` must be a folder. Received: {data}")
    part, parts = check_count("shard", shard[0], minimum=0), check_count("shard", shard[1])
    if not 1 <= part <= parts:
        raise PUError(f"`shard` must be a part, from 1, and the number of parts. Received: {shard}")
    if steps is not None:
        recipe = recipe.changed(settings=recipe.settings | {"limit": check_count("steps", steps)})

    added: builders.Entries = {}
    for file in [add] if isinstance(add, str | Path) else add:
        entries, checksum = methods_in(Path(file))
        if taken := entries.keys() & recipe.axes["method"].keys():
            raise PUError(f"{file} must not define {min(taken)!r}, which the recipe already has.")
        added |= entries
        methods = {label: {"method": {"name": label, "source": checksum}} for label in entries}
        recipe = recipe.with_methods(methods)
    for labels, settings in recipe.runs:
        try:
            builders.check(settings, added)
        except PUError as error:
            raise PUError(f"{path}, run {', '.join(labels.values())}: {error}") from None
    builders.check_used([run.settings for run in recipe.runs], added)

    wanted = _chosen(recipe, only or {})
    sweep = Sweep(recipe.runs, folder, None if data is None else Path(data), added)
    groups = [[run for run in group if run.settings.id in wanted] for group in sweep.groups()]
    groups = [group for group in groups if group][part - 1 :: parts]
    datasets.load.cache_clear()

    if folder.exists() and any(folder.glob("[!.]*")) and not (folder / records.RECIPE).exists():
        raise PUError(f"{folder} is needed for results, but holds something else. Move it.")
    return recipe, sweep, groups


def _chosen(recipe: Recipe, only: Mapping[str, str]) -> set[str]:
    """The ids of the runs with these labels, or of one `seed`.

    An axis may have the short name that tables show.
    """
    runs, short = recipe.runs, {axis_name(axis): axis for axis in recipe.axes}
    labels = {"seed": list(map(str, recipe.seeds)), **recipe.axes}
    for name, label in only.items():
        axis = name if name in labels else short.get(name, name)
        check_choice("only", axis, labels)
        check_choice(axis, label, labels[axis])
        runs = [run for run in runs if run.labels.get(axis, str(run.settings.seed)) == label]
    return {run.settings.id for run in runs}
