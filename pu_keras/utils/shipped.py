"""Where the zoo's files are: in the wheel, or beside a checkout's package."""

from pathlib import Path

_PACKAGE = Path(__file__).parent.parent
ZOO = (
    _PACKAGE / "zoo" / "files" if (_PACKAGE / "zoo" / "files").is_dir() else _PACKAGE.parent / "zoo"
)


def zoo_models() -> list[str]:
    """The names of the zoo's trained models."""
    return sorted(path.parent.name for path in ZOO.glob("models/*/card.md"))


def zoo_networks() -> dict[str, Path]:
    """The `.keras` file of each zoo model that has a network, by the model's name."""
    return {path.parent.name: path for path in sorted(ZOO.glob("models/*/network.keras"))}
