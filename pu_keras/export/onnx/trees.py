"""The tables of a `Rules` layer as ONNX's own tree operator."""

from collections import defaultdict
from typing import Any

import numpy as np

from pu_keras.export.onnx.graph import TREES, Graph

_HUGE = float(np.finfo(np.float32).max)
ROOT = -1


def rules(graph: Graph, x: str, **tables: Any) -> str:
    """The trees read each column with NaN below all numbers or above them, and tests of codes."""
    number, block = tables["number"], tables["passes"].shape[1]
    missing = graph("IsNaN", x)
    filled = [graph("Where", missing, fill, x) for fill in (-_HUGE, _HUGE)]
    read = [np.unique(number[number % 2 == side]) for side in (0, 1)]
    parts = [graph.columns(f, own // 2) for f, own in zip(filled, read, strict=True) if len(own)]
    places = {doubled: i for i, doubled in enumerate(np.concatenate(read).tolist())}
    tests = [
        (places[n], t)
        for n, t in zip(number.tolist(), tables["threshold"].ravel().tolist(), strict=True)
    ]
    if blocks := len(tables["category"]):
        codes, highest = graph.columns(x, tables["category"]), tables["highest_code"]
        known = graph("And", graph("GreaterOrEqual", codes, 0.0), graph("Less", codes, highest))
        codes = graph.integers(graph("Where", known, codes, highest))
        lines = graph("Add", codes, tables["first_code"].astype(np.int64))
        passed = graph.floats(graph("Gather", tables["passes"], lines))
        parts.append(graph.shaped(passed, [blocks * block]))
        tests += [(len(places) + i, 0.5) for i in range(blocks * block)]
    attributes = _ensemble(_branches(tables, len(tests)), tests, tables["value"].tolist())
    attributes |= {"n_targets": 1, "base_values": [float(tables["bias"])], "domain": TREES}
    return graph("TreeEnsembleRegressor", graph.beside(parts), **attributes)


Branches = dict[int, dict[int, dict[bool, int]]]
"""For each rule, the tests that follow it, and the rule that each of their outcomes leads to."""


def _branches(tables: dict[str, Any], count: int) -> Branches:
    levels = tables["levels"]
    starts = np.repeat([ROOT, *np.cumsum([0, *levels])[:-2]], levels)
    branches: Branches = defaultdict(lambda: defaultdict(dict))
    pairs = zip((starts + tables["parent"]).tolist(), tables["test"].tolist(), strict=True)
    for rule, (parent, test) in enumerate(pairs):
        branches[parent][test % count][test < count] = rule
    return branches


def _ensemble(
    branches: Branches, tests: list[tuple[int, float]], values: list[float]
) -> dict[str, Any]:
    """Trees that began alike share rules. Each further test of a rule starts a tree of its own."""
    nodes: list[list[Any]] = []
    leaves: list[tuple[int, int, float]] = []
    waiting: list[tuple[list[tuple[int, bool]], int, int]] = [([], ROOT, t) for t in branches[ROOT]]

    def leaf(value: float) -> int:
        leaves.append((tree, len(nodes) - first, value))
        nodes.append([tree, len(nodes) - first, 0, 0.0, "LEAF", 0, 0])
        return nodes[-1][1]

    def fork(test: int) -> list[Any]:
        nodes.append([tree, len(nodes) - first, *tests[test], "BRANCH_GT", 0, 0])
        return nodes[-1]

    def grow(path: list[tuple[int, bool]], rule: int, test: int, total: float) -> int:
        node = fork(test)
        for side, outcome in ((5, True), (6, False)):
            child = branches[rule][test].get(outcome)
            if child is None or child not in branches:
                node[side] = leaf(total + (0.0 if child is None else values[child]))
                continue
            own, (next_test, *others) = [*path, (test, outcome)], branches[child]
            waiting.extend((own, child, other) for other in others)
            node[side] = grow(own, child, next_test, total + values[child])
        return node[1]

    for tree, (path, rule, test) in enumerate(waiting):  # noqa: B007 (it grows, and is read above)
        first = len(nodes)
        for earlier, outcome in path:
            node = fork(earlier)
            node[6 if outcome else 5] = leaf(0.0)
            node[5 if outcome else 6] = len(nodes) - first
        grow(path, rule, test, 0.0)
    names = ("treeids", "nodeids", "featureids", "values", "modes", "truenodeids", "falsenodeids")
    found = {f"nodes_{n}": own for n, own in zip(names, zip(*nodes, strict=True), strict=True)}
    targets = zip(("treeids", "nodeids", "weights"), zip(*leaves, strict=True), strict=True)
    return found | {f"target_{n}": own for n, own in targets} | {"target_ids": [0] * len(leaves)}
