"""The top-level names. Importing them registers every layer, metric and method with Keras."""

from pu_keras.classifier import Classifier as Classifier
from pu_keras.data.pudata import PUData as PUData
from pu_keras.errors import PUError as PUError
from pu_keras.labeling import keras_metrics as _keras_metrics  # noqa: F401
from pu_keras.labeling.scores import Estimate as Estimate
from pu_keras.methods.base import Method as Method
from pu_keras.methods.dgan import DGAN as DGAN
from pu_keras.methods.dgan import PGAN as PGAN
from pu_keras.methods.dgan import PNGAN as PNGAN
from pu_keras.methods.discriminator import PUDiscriminator as PUDiscriminator
from pu_keras.methods.dist_pu import DistPU as DistPU
from pu_keras.methods.genpu import GenPU as GenPU
from pu_keras.methods.rank_pruning import RankPruning as RankPruning
from pu_keras.methods.risk import NNPU as NNPU
from pu_keras.methods.risk import UPU as UPU
from pu_keras.methods.supervised import PN as PN
from pu_keras.methods.tedn import TEDn as TEDn
from pu_keras.methods.vpu import VPU as VPU
from pu_keras.methods.vpu_variants import VPUR2 as VPUR2
from pu_keras.methods.vpu_variants import VPUR3 as VPUR3
from pu_keras.methods.vpu_variants import VPUDual as VPUDual
from pu_keras.training.one_call import estimate_prior as estimate_prior
from pu_keras.training.one_call import train as train
from pu_keras.tuning.search import tune as tune
