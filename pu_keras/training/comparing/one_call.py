"""`compare`. It checks its arguments before TensorFlow is imported."""

import hashlib
import itertools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from pu_keras.data.pudata import PUData
from pu_keras.training.choice import MethodChoice
from pu_keras.training.comparing.contestants import AUTO, check_methods, contestants_of
from pu_keras.training.comparing.ledger import Ledger
from pu_keras.training.comparing.results import Comparison
from pu_keras.training.comparing.truth import separated
from pu_keras.training.one_call import checked
from pu_keras.utils import progress
from pu_keras.utils.errors import PUError, check_count
from pu_keras.utils.files import PathLike
from pu_keras.utils.limits import Limits

if TYPE_CHECKING:
    import keras

MOST_SEEDS = 1000


def compare(
    data: PUData,
    method: str | type | Sequence[str | type],
    *,
    seeds: int = 3,
    truth: Any = None,
    prior: float | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    time_budget: float | None = None,
    network: "str | Callable[[Any], keras.Model] | None" = None,
    epochs: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    verbose: bool = True,
) -> Comparison:
    """Trains each method as `train` would, once for each seed, and measures it on held-out rows.

    For a seed, all methods get the same three quarters of the data, and are tested on the rest.

    Args:
        method: The methods: `"auto"`, names such as `"nnpu"`, subclasses of `Method`, or
            Python files that define such.
        seeds: How many seeds to run, counted from 0.
        truth: The true class of each row that the data was made from, or the name of a column
            that was kept and is no feature. It adds true metrics, and training never sees it.
        prior: The share of positives. If it isn't given, each method estimates its own to train
            with, and one estimate from all rows judges them all.
        out: A folder for runs.csv, table.md and plot.png. With it, a repeated call does only the
            runs that are missing, unless `overwrite` starts it anew.
        time_budget: The seconds for each run of `"auto"`, and for estimating the shared prior.
        network, epochs, batch_size, learning_rate: As for `train`, for every named method.

    >>> import numpy as np
    >>> x = np.random.default_rng(0).normal(size=(400, 1))
    >>> data = PUData.simulate(x, x[:, 0] > 0, labeled_share=0.5)
    >>> found = compare(data, ["nnpu"], seeds=1, prior=0.5, epochs=1, verbose=False)
    >>> found.runs.select("method", "seed").rows()
    [('nnpu', 0)]
    """
    with progress.verbosity(verbose):
        data, prior = checked(data, prior, out, overwrite, False)
        methods, seeds = check_methods(method), check_count("seeds", seeds)
        if seeds > MOST_SEEDS:
            raise PUError(f"`seeds` is how many to run, at most {MOST_SEEDS}. Received: {seeds}")
        named: dict[str, Any] = {"network": network, "epochs": epochs}
        named |= {"batch_size": batch_size, "learning_rate": learning_rate}
        _check_used(methods, named, prior, time_budget)
        if truth is not None:
            data, truth = separated(data, truth)

        from pu_keras.training import finishing, routes, workspace
        from pu_keras.training.comparing.runs import Runs

        routes.check_outside_scope()
        routes.check_one_process("A comparison")
        settings = named | {"network": getattr(network, "__name__", network)}
        settings |= {"prior": prior, "time_budget": time_budget}
        settings["truth"] = None if truth is None else hashlib.sha256(truth.tobytes()).hexdigest()
        ledger = Ledger.open(out, workspace.described(data, settings), overwrite)
        contestants, runs = (
            contestants_of(methods),
            Runs(data, truth, prior, named, time_budget, ledger),
        )
        wanted = {
            f"{each.name}-{each.version}-{seed}": (each, seed)
            for seed, each in itertools.product(range(seeds), contestants)
        }
        missing = [key for key in wanted if key not in ledger.runs]
        runs.rehearse(list(dict.fromkeys(wanted[key][0] for key in missing)))

        def so_far() -> Comparison:
            assert ledger.prior is not None
            rows = [ledger.runs[key] for key in wanted if key in ledger.runs]
            found = Comparison.of(rows, ledger.prior, prior is not None, truth is not None)
            if ledger.folder is not None:
                found.write(ledger.folder)
            return found

        finishing.announce(data)
        progress.say(f"{len(missing)} of {len(wanted)} runs are still to do.")
        ledger.begin()
        ledger.prior = ledger.prior or runs.shared_prior()
        ledger.save()
        for key in missing:
            ledger.runs[key] = runs.run(*wanted[key], key)
            ledger.save()
            progress.say(_summary(ledger.runs[key]))
            if key != missing[-1]:
                so_far()
        ledger.clear_checkpoints()
        comparison = so_far()
        if ledger.folder is not None:
            comparison.write_plot(ledger.folder)
        return comparison


def _check_used(
    methods: list[Any], named: dict[str, Any], prior: float | None, time_budget: float | None
) -> None:
    """Refuses a wrong value, and one that no method would read."""
    MethodChoice("nnpu", **named)
    Limits(time_budget=time_budget)
    unused = [name for name, value in named.items() if value is not None and methods == [AUTO]]
    if time_budget is not None and prior is not None and AUTO not in methods:
        unused.append("time_budget")
    if unused:
        raise PUError(f"`{unused[0]}` has no effect on these methods. Leave it out.")


def _summary(row: dict[str, Any]) -> str:
    run = f"{row['method']}, seed {row['seed']}"
    if "error" in row:
        return f"{run} failed. {row['error']}"
    true = f" (true {row['true_accuracy']:.3f})" if "true_accuracy" in row else ""
    return (
        f"{run}: estimated accuracy {row['estimated_accuracy']:.3f}{true}, {row['seconds']:.0f} s"
    )
