"""Brings an older model folder to the current format."""

from collections.abc import Callable
from typing import Any

import numpy as np

Manifest = dict[str, Any]
Arrays = dict[str, np.ndarray]


def upgraded(content: Manifest, version: int) -> Manifest:
    """The content of a `classifier.json` of this version, after each later format's step."""
    for start, step in STEPS.items():
        if start >= version:
            content = step(content)
    return content


def _from_format_1(content: Manifest) -> Manifest:
    """Format 1 knew no reviews, and recorded neither its inputs nor which files were its own."""
    facts = {name: content[name] for name in ("prior", "prior_given")} | content["held_out"]
    unknown = dict.fromkeys(("origin", "hidden_rows", "reader_sha256"))
    return content | {"basis": "assumption", "labeling": facts} | unknown


def _from_format_2(content: Manifest) -> Manifest:
    """Format 2 read markers of no data as values."""
    origin = content["origin"] or {}
    if content["input"]["kind"] == "table" and "options" in origin:
        origin = origin | {"options": origin["options"] | {"markers": False}}
    return content | {"origin": origin}


def _from_format_3(content: Manifest) -> Manifest:
    """Format 3 described its input in `origin`, from which `ledgers` still takes a few facts.

    It also vouched for two files of its search, which the model doesn't need.
    """
    origin = content["origin"] or {}
    provenance = {
        "files": origin.get("sources", {}),
        "options": origin.get("options") or origin.get("labels", {}),
        "scenario": origin.get("scenario"),
        "digest": origin.get("digest", ""),
        "verdicts": origin.get("known", 0),
        "warnings": origin.get("warnings", []),
    }
    of_search = ("rows.parquet", "vectors.npy")
    digests = {name: value for name, value in content["sha256"].items() if name not in of_search}
    return content | {"origin": origin, "provenance": provenance, "sha256": digests}


def upgraded_labeling(facts: dict[str, Any], arrays: Arrays) -> tuple[dict[str, Any], Arrays]:
    """The manifest's `labeling` and the arrays of `held_out.npz`, in today's form.

    Format 3 also stored `bounds`, a cap on the number hidden by a test that wasn't valid.
    """
    if "judged" in arrays:
        return {name: fact for name, fact in facts.items() if name != "bounds"}, arrays
    new = {name: facts[name] for name in ("single_sample", "independence")}
    if "sample" not in arrays:
        counts = facts.get("counts")
        new |= {"prior": facts["prior"], "prior_given": facts["prior_given"]}
        new["totals"] = counts and (counts[1], counts[0] - counts[1])
        return new, arrays | {"judged": np.empty((4, 0))}
    new |= {"prior": facts["given"] or _reviewed_prior(arrays), "prior_given": bool(facts["given"])}
    new |= {"totals": arrays["totals"].tolist(), "review": facts["findings"]}
    return new, arrays | {"judged": _judged(arrays), "open": arrays["rest"]}


def _judged(old: Arrays) -> np.ndarray:
    """Format 2 kept the known rows and the sampled ones apart. Their scores join them."""
    rounds, values = old["sample_rounds"], old["sample_values"]
    weights = old["sample_weights"] * np.bincount(rounds)[rounds] * ~old["incomplete"][rounds]
    scores = np.append(old["known"], old["sample"][values == 0])
    signs = np.append(np.where(old["known_positive"], 1, -1), values[values == 0])
    judged = np.array([scores, signs, 0 * scores, 0 * scores])[:, np.argsort(scores)]
    for score, sign, weight in zip(old["sample"], values, weights, strict=True):
        judged[2, np.argmax((judged[0] == score) & (judged[1] == sign) & (judged[2] == 0))] = weight
    return judged


def _reviewed_prior(old: Arrays) -> float:
    """The prior as format 2 worked it out on loading. Scores for another prior depend on it."""
    given = old["sample_values"] != 0
    count = int(np.clip(given.sum() // 22, 2, 12))
    edges = np.unique(np.quantile(old["sample"][given], np.arange(1, count) / count))

    def cells(name: str, weights: Any = None) -> np.ndarray:
        return np.bincount(np.searchsorted(edges, old[name], "right"), weights, len(edges) + 1)

    rest = np.maximum(cells("rest") * old["totals"][1] / max(1, len(old["rest"])), 1e-9)
    model = (cells("rest", old["rest_chances"]) + 5e-10) / (cells("rest") + 1e-9)
    positives, worths, answered, reached = np.zeros((4, len(rest)))
    for number, known in enumerate(old["known_open"]):
        weights = old["sample_weights"] * (old["sample_rounds"] == number)
        total, seen = cells("sample", weights * given), cells("sample", weights)
        rate = cells("sample", weights * (old["sample_values"] > 0)) / (total + 1e-12)
        since = old["labeled_since"][number] * cells("labeled") / len(old["labeled"])
        frame = rest + cells("known", known) + since
        left = (rate * frame - cells("known", known * old["known_positive"]) - since) / rest
        worth = total**2 / (cells("sample", (weights * given) ** 2) + 1e-12)
        worth *= np.minimum(1, (rest + cells("sample", weights * given > 0)) / frame)
        positives, worths = positives + np.clip(left, 0, 1) * worth, worths + worth
        answered += total
        reached += np.maximum(seen, frame) if old["incomplete"][number] else seen
    share = np.where(reached > 0, answered / (reached + 1e-12), 1.0)
    rates = share * (positives + model / 2) / (worths + 0.5) + (1 - share) * model
    found = old["totals"][0] + old["known_positive"].sum() + rates @ rest
    return float(np.clip(found / (old["totals"].sum() + len(old["known"])), 1e-6, 1 - 1e-6))


STEPS: dict[int, Callable[[Manifest], Manifest]] = {
    1: _from_format_1,
    2: _from_format_2,
    3: _from_format_3,
}
"""The step from a format to the next. `upgraded_labeling` brings the arrays along."""
