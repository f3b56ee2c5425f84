"""Brings the manifest of an older model folder to the current format."""

from collections.abc import Callable
from typing import Any

Manifest = dict[str, Any]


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


STEPS: dict[int, Callable[[Manifest], Manifest]] = {1: _from_format_1}
"""The step from each format to the next."""
