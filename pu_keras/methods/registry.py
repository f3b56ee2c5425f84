"""Every method by name. `train`, the command line, tuning and the contract tests read this."""

import inspect
from dataclasses import dataclass, field
from typing import Any

from pu_keras.methods.adversarial import Adversarial
from pu_keras.methods.base import arguments_of
from pu_keras.methods.dgan import DGAN, PGAN, PNGAN
from pu_keras.methods.discriminator import PUDiscriminator
from pu_keras.methods.dist_pu import DistPU
from pu_keras.methods.genpu import GenPU
from pu_keras.methods.rank_pruning import RankPruning
from pu_keras.methods.risk import NNPU, UPU
from pu_keras.methods.supervised import PN
from pu_keras.methods.tedn import TEDn
from pu_keras.methods.vpu import VPU
from pu_keras.methods.vpu_variants import VPUR2, VPUR3, VPUDual

Range = tuple[float, float] | list[Any]


@dataclass(frozen=True)
class Entry:
    """A method.

    Attributes:
        fixed: The arguments that this name stands for.
        space: What tuning tries: a range on a log scale, or a list of values.
        unstable: Its authors find that it often fails to learn.
    """

    cls: Any
    fixed: dict[str, Any] = field(default_factory=dict)
    space: dict[str, Range] = field(default_factory=dict)
    unstable: bool = False

    @property
    def two_stage(self) -> bool:
        return issubclass(self.cls, Adversarial)

    @property
    def supervised(self) -> bool:
        return "negative" in self.cls._streams[0]

    @property
    def takes_prior(self) -> bool:
        return "prior" in arguments_of(self.cls)

    @property
    def needs_prior(self) -> bool:
        parameter = inspect.signature(self.cls.__init__).parameters.get("prior")
        required = parameter is not None and parameter.default is parameter.empty
        return required or self.fixed.get("regularizer") in ("prior", "mixed")


_WEIGHT: dict[str, Range] = {"weight": (1e-3, 3.0)}
_SURROGATE: dict[str, Range] = {"surrogate": ["sigmoid", "logistic"]}
_POSITIVE_WEIGHT: dict[str, Range] = {"positive_weight": (1.0, 8.0)}

METHODS = {
    "dgan": Entry(DGAN, space=_POSITIVE_WEIGHT),
    "dgan-ls": Entry(DGAN, {"least_squares": True}, _POSITIVE_WEIGHT),
    "pgan": Entry(PGAN),
    "pgan-ls": Entry(PGAN, {"least_squares": True}),
    "genpu": Entry(GenPU, space={"lambda_p": (0.1, 10.0), "lambda_n": (0.01, 10.0)}),
    "discriminator": Entry(PUDiscriminator),
    "rank-pruning": Entry(RankPruning),
    "upu": Entry(UPU, space=_SURROGATE),
    "nnpu": Entry(NNPU, space={**_SURROGATE, "gamma": (0.1, 1.0)}),
    "vpu": Entry(VPU, {"regularizer": "mixup"}, _WEIGHT),
    "vpu-prior": Entry(VPU, {"regularizer": "prior"}, _WEIGHT, unstable=True),
    "vpu-mixed": Entry(VPU, {"regularizer": "mixed"}, {**_WEIGHT, "prior_weight": (0.01, 10.0)}),
    "vpu-r2": Entry(VPUR2),
    "vpu-r3": Entry(VPUR3),
    "vpu-dual": Entry(VPUDual, space={"penalty": (0.1, 30.0)}, unstable=True),
    "dist-pu": Entry(
        DistPU,
        space={"mixup_weight": (0.1, 10.0), "entropy_weight": (1e-4, 0.1), "warmup_epochs": [2, 5]},
    ),
    "tedn": Entry(TEDn, space={"warmup_epochs": [2, 1, 4]}),
    "pn": Entry(PN),
    "pngan": Entry(PNGAN),
}
