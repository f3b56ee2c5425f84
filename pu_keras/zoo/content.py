"""Where the zoo's recipes, results and models are: in the wheel, or beside a checkout's package."""

from pathlib import Path

_HERE = Path(__file__).parent
ROOT = _HERE / "files" if (_HERE / "files").is_dir() else _HERE.parent.parent / "zoo"
RECIPES, RESULTS, MODELS = ROOT / "recipes", ROOT / "results", ROOT / "models"
