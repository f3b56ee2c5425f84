"""Measures the training steps, the exports and the start-up, for docs/evidence/speed.md.

Each side runs in a process of its own on the same cores, and they take turns. A speed-up is the
median of the turns' ratios.
"""

import argparse
import importlib
import json
import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy as np

# For each case, the steps in a turn and the speed-up over eager PyTorch that we aim for.
CASES = {
    "dgan-paper": (3, 1.6),
    "dgan-compact": (8, 2.0),
    "vpu-mlp": (15, 1.5),
    "nnpu-mlp": (20, 1.5),
    "vpu-lenet": (6, 1.5),
    "nnpu-lenet": (8, 1.5),
}
PARTS = (*CASES, "edge", "help")
_turns = {}


def call(name, *arguments):
    module, function = name.split(".")
    return getattr(importlib.import_module(module), function)(*arguments)


def prepare(side, arguments, case):
    """In a side's process: builds its contenders, and lets each compile."""
    _turns.clear()
    _turns.update(call(side, case, CASES[case][0], *arguments))
    for turn in _turns.values():
        turn()
    return list(_turns)


def other_version(case, steps, folder):
    """`fit` in the checkout of pu-keras that is in `folder`."""
    sys.path.insert(0, str(folder))
    return {"fit, other version": call("steps_keras.through_fit", case, steps)[0]}


def take_turn(name):
    return _turns[name]()


def process():
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def at_least(name, value, target):
    return {
        "name": name,
        "value": round(float(value), 3),
        "target": target,
        "met": bool(value >= target),
    }


def at_most(name, value, target):
    return at_least(name, value, target) | {"met": bool(value <= target)}


def show(header, rows):
    for cells in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, cells)), "|")
    print(flush=True)


def steps(cases, options):
    times, turns = {}, options.turns
    arguments = {
        "steps_keras.ours": (),
        "steps_pytorch.plain": (),
        "steps_pytorch.tuned": (options.torch_compile,),
    }
    if options.against:
        arguments["speed.other_version"] = (options.against,)
    with ExitStack() as stack:
        sides = {side: stack.enter_context(process()) for side in arguments}
        for case in cases:
            ready = {p: p.submit(prepare, side, arguments[side], case) for side, p in sides.items()}
            names = {name: p for p, found in ready.items() for name in found.result()}
            rounds = [
                [p.submit(take_turn, n).result() for n, p in names.items()] for _ in range(turns)
            ]
            times[case] = dict(zip(names, 1000 * np.transpose(rounds), strict=True))

    def spread(values, digits):
        low, middle, high = np.quantile(values, [0.25, 0.5, 0.75])
        return f"{middle:.{digits}f} ({low:.{digits}f}–{high:.{digits}f})"

    names = dict.fromkeys(name for case in cases for name in times[case])
    rows = [[n, *(spread(t[n], 0) if n in t else "" for t in times.values())] for n in names]
    for title, theirs, ours in (
        ("**Speed-up** of fit over PyTorch", "PyTorch", "fit"),
        ("**Like for like**: over PyTorch with our shortcuts", "PyTorch, our shortcuts", "fit"),
        ("Over the other version", "fit, other version", "fit"),
    ):
        ratios = [
            spread(t[theirs] / t[ours], 2) if {theirs, ours} <= set(t) else ""
            for t in times.values()
        ]
        rows += [[title, *ratios]] if any(ratios) else []
    show(["ms for a step: median (quartiles)", *cases], rows)
    for case, t in times.items():
        yield at_least(
            f"{case}: speed-up over PyTorch", np.median(t["PyTorch"] / t["fit"]), CASES[case][1]
        )
        yield at_most(
            f"{case}: fit over the bare step", np.median(t["fit"] / t["Bare compiled step"]), 1.1
        )


def edge(data):
    with process() as pool:
        found = pool.submit(call, "edge.measure", data).result()
    rows = [
        [n, f"{kb:.0f}" if kb else "", f"{a:.2f}", f"{ms:.3g}"] for n, (kb, a, ms) in found.items()
    ]
    show(["Model", "kB", "Accuracy", "ms for one row"], rows)
    keras, full, small = (found[name] for name in ("Keras", "TFLite float32", "TFLite int8"))
    yield at_least("TFLite: speed-up for one row", keras[2] / full[2], 10)
    yield at_most("int8: size over float32's", small[0] / full[0], 0.333)
    yield at_most("int8: points of accuracy lost", full[1] - small[1], 0.5)


def start_up():
    command = [sys.executable, "-X", "importtime", "-m", "pu_keras", "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    yield at_most("--help: TensorFlow modules imported", imports.count(" tensorflow"), 0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the targets' measures")
    parser.add_argument("--turns", type=int, default=9)
    parser.add_argument("--torch-compile", action="store_true", help="needs a C++ compiler")
    parser.add_argument("--against", type=Path, metavar="DIR", help="another checkout to time")
    parser.add_argument("--data", type=Path, metavar="DIR", help="MNIST for `edge`, as in the zoo")
    options = parser.parse_args()
    parts = options.parts or PARTS
    if set(parts) - set(PARTS) or options.turns < 1:
        parser.error(f"the parts are {', '.join(PARTS)}, and --turns must be at least 1")
    threads = str(len(os.sched_getaffinity(0)))
    os.environ |= {"OMP_NUM_THREADS": threads, "TF_NUM_INTRAOP_THREADS": threads}
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    print(f"{threads} threads on the CPU, {options.turns} turns.\n")

    cases = [part for part in parts if part in CASES]
    measures = list(steps(cases, options)) if cases else []
    measures += edge(options.data) if "edge" in parts else []
    measures += start_up() if "help" in parts else []
    show(["Measure", "Value", "Target", "Met"], [list(m.values()) for m in measures])
    if options.json:
        from pu_keras.utils.files import atomic  # here, since a side may import another version

        with atomic(options.json, overwrite=True) as draft:
            draft.write_text(json.dumps(measures, indent=1) + "\n")


if __name__ == "__main__":
    main()
