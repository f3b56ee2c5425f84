"""Everything that decides how a method trains. Importing it loads no TensorFlow.

Recipes state these sections (see docs/reference/zoo.md). A run's id is a hash of the
settings that differ from the defaults here. So a default must never change, and a new setting's
default must mean what runs did before it. The defaults of `train` are in choice.py.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from pu_keras.methods.registry import Entry

Count = Annotated[int, Field(ge=1)]
Natural = Annotated[int, Field(ge=0)]
Share = Annotated[float, Field(gt=0, lt=1)]
Rate = Annotated[float, Field(ge=0, lt=1)]
Positive = Annotated[float, Field(gt=0)]

NETWORKS = (
    "compact", "paper", "mlp", "lenet", "nnpu-mlp", "nnpu-convnet", "vpu-mlp", "vpu-convnet",
)  # fmt: skip


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)


class Gan(Section):
    size: Literal["compact", "paper"] = "compact"
    epochs: Count = 30
    plain: bool = False
    learning_rates: Annotated[list[Positive], Field(min_length=2, max_length=2)] = [2e-4, 1e-3]
    ema_momentum: Share | None = None


class Network(Section):
    name: str = "compact"
    units: list[Count] | None = None
    augment: bool = False
    noise: Annotated[float, Field(ge=0, le=1)] = 0.0
    normalization: Literal["spectral", "layer", "batch", "none"] = "spectral"
    dropout: Rate = 0.5


class Schedule(Section):
    epochs: Natural = 20
    steps: Count | None = None
    batch_size: Count = 64
    mixed: bool = False
    learning_rate: Positive = 1e-3
    decay: Literal["none", "cosine"] | Count = "none"
    betas: Annotated[list[Rate], Field(min_length=2, max_length=2)] = [0.9, 0.999]
    l2: Annotated[float, Field(ge=0)] = 0.0
    l2_on: Literal["kernels", "all"] = "kernels"
    weight_decay: Positive | None = None
    keep: Literal["last", "best", "likeliest"] = "last"


@dataclass(frozen=True)
class Plan:
    """A method with its networks and its schedule, with nothing left to decide.

    Attributes:
        arguments: Those of the method's class, besides its networks and its seed.
        second_stage: Those of a GAN's second stage, besides its network and `plain`.
        own_network: A function from the input shape to a model, in place of `network.name`.
        may_mirror: Whether `network.augment` also mirrors, if held-out images allow it.
    """

    entry: Entry
    arguments: dict[str, Any]
    gan: Gan
    network: Network
    schedule: Schedule
    seed: int
    second_stage: dict[str, Any] = field(default_factory=dict)
    own_network: Callable[[Any], Any] | None = None
    may_mirror: bool = False
