"""The zoo's recipes, results and models."""

from pathlib import Path

from pu_keras.utils.errors import check_choice
from pu_keras.utils.shipped import ZOO

RECIPES, RESULTS, MODELS = ZOO / "recipes", ZOO / "results", ZOO / "models"


def model_summaries() -> dict[str, str]:
    """Each trained model's summary, which is the third line of its card."""
    cards = sorted(MODELS.glob("*/card.md"))
    return {card.parent.name: card.read_text("utf-8").splitlines()[2] for card in cards}


def model_part(name: str, part: str) -> Path:
    """The path of a trained model's file or folder."""
    check_choice("name", name, sorted(path.parent.name for path in MODELS.glob(f"*/{part}")))
    return MODELS / name / part
