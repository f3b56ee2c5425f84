"""Positive-unlabeled learning for TensorFlow and Keras.

Each name loads on first use, so that reading data and `pu-keras --help` don't wait for TensorFlow.
"""

# ruff: noqa: F401 (these imports are for users and type checkers)

import importlib
import os
import sys
from typing import TYPE_CHECKING, Any

from pu_keras.version import __version__

# ONNX Runtime reports its use to Microsoft, unless this is set before it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

_HOMES = {
    "Classifier": "classifier.classifier",
    "DGAN": "methods.dgan",
    "DistPU": "methods.dist_pu",
    "Estimate": "estimates.scores",
    "GenPU": "methods.genpu",
    "LBE": "methods.lbe",
    "Method": "methods.base",
    "NNPU": "methods.risk",
    "PGAN": "methods.dgan",
    "PN": "methods.supervised",
    "PNGAN": "methods.dgan",
    "PNU": "methods.pnu",
    "PUData": "data.pudata",
    "PUDiscriminator": "methods.discriminator",
    "PUError": "utils.errors",
    "PUSB": "methods.pusb",
    "RankPruning": "methods.rank_pruning",
    "Search": "search.search",
    "TEDn": "methods.tedn",
    "UPU": "methods.risk",
    "VPU": "methods.vpu",
    "VPUDual": "methods.vpu_variants",
    "VPUR2": "methods.vpu_variants",
    "VPUR3": "methods.vpu_variants",
    "compare": "training.comparing.one_call",
    "estimate_prior": "training.one_call",
    "evaluate": "report.evaluation",
    "review": "search.sheets.review",
    "start": "search.starting",
    "train": "search.training",
    "tune": "tuning.search",
}
_MODULES = ("callbacks", "losses", "metrics", "networks", "serving", "sklearn", "tuning", "zoo")

__all__ = [*_HOMES, *_MODULES]

if TYPE_CHECKING:
    from pu_keras import callbacks, losses, metrics, networks, serving, sklearn, tuning, zoo
    from pu_keras.classifier.classifier import Classifier
    from pu_keras.data.pudata import PUData
    from pu_keras.estimates.scores import Estimate
    from pu_keras.methods.base import Method
    from pu_keras.methods.dgan import DGAN, PGAN, PNGAN
    from pu_keras.methods.discriminator import PUDiscriminator
    from pu_keras.methods.dist_pu import DistPU
    from pu_keras.methods.genpu import GenPU
    from pu_keras.methods.lbe import LBE
    from pu_keras.methods.pnu import PNU
    from pu_keras.methods.pusb import PUSB
    from pu_keras.methods.rank_pruning import RankPruning
    from pu_keras.methods.risk import NNPU, UPU
    from pu_keras.methods.supervised import PN
    from pu_keras.methods.tedn import TEDn
    from pu_keras.methods.vpu import VPU
    from pu_keras.methods.vpu_variants import VPUR2, VPUR3, VPUDual
    from pu_keras.report.evaluation import evaluate
    from pu_keras.search.search import Search
    from pu_keras.search.sheets.review import review
    from pu_keras.search.starting import start
    from pu_keras.search.training import train
    from pu_keras.training.comparing.one_call import compare
    from pu_keras.training.one_call import estimate_prior
    from pu_keras.tuning.search import tune
    from pu_keras.utils.errors import PUError


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f"pu_keras.{name}")
    if name in _HOMES:
        return getattr(importlib.import_module(f"pu_keras.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'pu_keras' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


if sys.modules.get("keras"):  # a program that already uses Keras may go on to load a file of ours
    import pu_keras.keras_objects
