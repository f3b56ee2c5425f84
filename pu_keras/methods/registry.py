"""Every method by name. `train`, the command line, tuning and the contract tests read this.

Importing it loads no TensorFlow, so that a wrong name can be refused at once.
"""

import inspect
import pkgutil
from dataclasses import dataclass, field
from typing import Any

Range = tuple[float, float] | list[Any]


@dataclass(frozen=True)
class Entry:
    """A method.

    Attributes:
        source: The class, or its place in this package, such as `"risk.NNPU"`.
        fixed: The arguments that this name stands for.
        space: What tuning tries: a range on a log scale, or a list of values.
        defaults: What `train`, `tune` and `compare` use for this method unless told otherwise:
            `learning_rate`, Adam's `weight_decay`, and the class's own
            arguments as `options`. Recipes state their own settings, and don't read these.
        image_defaults: What replaces `defaults` where rows are images, if anything does.
        supervised: It is a reference that trains on true negatives, and no PU method.
    """

    source: str | type
    fixed: dict[str, Any] = field(default_factory=dict)
    space: dict[str, Range] = field(default_factory=dict)
    defaults: dict[str, Any] = field(default_factory=dict)
    image_defaults: dict[str, Any] | None = None
    supervised: bool = False

    def defaults_for(self, images: bool) -> dict[str, Any]:
        return self.image_defaults if images and self.image_defaults is not None else self.defaults

    @property
    def cls(self) -> Any:
        if not isinstance(self.source, str):
            return self.source
        return pkgutil.resolve_name("pu_keras.methods." + self.source.replace(".", ":"))

    @property
    def arguments(self) -> dict[str, Any]:
        """The arguments that the class takes, with their defaults."""
        return dict(self.cls._arguments())

    @property
    def two_stage(self) -> bool:
        return bool(self.cls._generative)

    @property
    def needs_negatives(self) -> bool:
        return "negative" in self.cls._streams[0]

    @property
    def takes_prior(self) -> bool:
        return "prior" in self.arguments

    @property
    def needs_prior(self) -> bool:
        parameter = inspect.signature(self.cls.__init__).parameters.get("prior")
        required = parameter is not None and parameter.default is parameter.empty
        return required or self.fixed.get("regularizer") in ("prior", "mixed")


_WEIGHT: dict[str, Range] = {"weight": (1e-3, 3.0)}
_SURROGATE: dict[str, Range] = {"surrogate": ["logistic", "sigmoid"]}
_LOGISTIC = {"options": {"surrogate": "logistic"}}
_SMALL_STEPS = {"learning_rate": 5e-4}
"""With larger ones, the sigmoid loss can reach logits at which it has no gradient."""
_POSITIVE_WEIGHT: dict[str, Range] = {"positive_weight": (1.0, 8.0)}

METHODS = {
    "dgan": Entry("dgan.DGAN", space=_POSITIVE_WEIGHT),
    "dgan-ls": Entry("dgan.DGAN", {"least_squares": True}, _POSITIVE_WEIGHT),
    "pgan": Entry("dgan.PGAN"),
    "pgan-ls": Entry("dgan.PGAN", {"least_squares": True}),
    "genpu": Entry("genpu.GenPU", space={"lambda_p": (0.1, 10.0), "lambda_n": (0.01, 10.0)}),
    "discriminator": Entry("discriminator.PUDiscriminator"),
    "rank-pruning": Entry("rank_pruning.RankPruning"),
    "upu": Entry(
        "risk.UPU",
        space=_SURROGATE,
        defaults={**_LOGISTIC, "weight_decay": 1.0},
        # A convnet drives the logistic risk down without end.
        image_defaults=_SMALL_STEPS,
    ),
    "nnpu": Entry(
        "risk.NNPU",
        space={**_SURROGATE, "gamma": (0.1, 1.0)},
        defaults=_LOGISTIC,
        # With too low a prior, the logistic loss has a convnet push the hard positives down.
        image_defaults=_SMALL_STEPS,
    ),
    "vpu": Entry(
        "vpu.VPU",
        {"regularizer": "mixup"},
        _WEIGHT,
        # Without it, a convnet learns the labeled photos by heart within a few epochs.
        image_defaults={"weight_decay": 1.0},
    ),
    "vpu-prior": Entry("vpu.VPU", {"regularizer": "prior"}, _WEIGHT),
    "vpu-mixed": Entry(
        "vpu.VPU", {"regularizer": "mixed"}, {**_WEIGHT, "prior_weight": (0.01, 10.0)}
    ),
    "vpu-r2": Entry("vpu_variants.VPUR2"),
    "vpu-r3": Entry("vpu_variants.VPUR3"),
    "vpu-dual": Entry("vpu_variants.VPUDual", space={"penalty": (0.1, 30.0)}),
    "dist-pu": Entry(
        "dist_pu.DistPU",
        space={"mixup_weight": (0.1, 10.0), "entropy_weight": (1e-4, 0.1), "warmup_epochs": [2, 5]},
    ),
    "tedn": Entry("tedn.TEDn", space={"warmup_epochs": [2, 1, 4]}),
    "pusb": Entry("pusb.PUSB", space={"gamma": (0.1, 1.0)}),
    "lbe": Entry(
        "lbe.LBE", space={"propensity": ["linear", "network"], "warmup_epochs": [2, 1, 4]}
    ),
    "pnu": Entry("pnu.PNU", space={"eta": [0.5, 0.9, 0.0, -0.5]}),
    "pn": Entry("supervised.PN", supervised=True),
    "pngan": Entry("dgan.PNGAN", supervised=True),
}


def pu_methods() -> list[str]:
    """The names of all methods but the supervised references."""
    return [name for name, entry in METHODS.items() if not entry.supervised]
