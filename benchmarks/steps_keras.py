"""Our training steps: through `fit` with its input pipeline, and bare."""

import keras
import numpy as np
from steps_clock import now

import pu_keras as pu
from pu_keras.utils.internals import sublayers

IMAGE = (28, 28, 1)
NETWORKS = {"mlp": pu.networks.vpu_mlp, "lenet": pu.networks.lenet, "convnet": pu.networks.convnet}


def make(case, averaged=False, xla=True):
    """The compiled model, the shape of its rows, and its batch size."""
    method, network = case.split("-")
    keras.utils.set_random_seed(0)
    shape = (10,) if network == "mlp" else IMAGE
    if method == "dgan":
        pair = pu.networks.generator(shape, network), pu.networks.discriminator(shape, network)
        model = pu.DGAN(*pair)
        # Unless it is asked for, the generator is not averaged, since PyTorch's isn't.
        optimizers = (
            keras.optimizers.Adam(2e-4, 0.5),
            keras.optimizers.Adam(1e-3, 0.5, use_ema=averaged),
        )
    else:
        built = NETWORKS[network](shape)
        model = pu.VPU(built) if method == "vpu" else pu.NNPU(built, 0.4)
        optimizers = ()
    model.build((None, *shape))
    model.compile(*optimizers, jit_compile=xla)
    return model, shape, 500 if network in ("mlp", "lenet") else 64


def random_batches(shape, size, steps):
    rows = np.random.default_rng(0).random((2, 2000, *shape), np.float32)
    return pu.PUData.from_arrays(*rows).batches(size, steps=steps)


def through_fit(case, steps, **options):
    """Functions that time `steps` steps of `fit`, and as many of the bare compiled step."""
    from pu_keras.backends import kernels  # gpu.py has no TensorFlow

    model, shape, size = make(case, **options)
    batches = random_batches(shape, size, steps + 1)
    batch, step = next(iter(batches)), kernels.compiled(model.train_step, sublayers(model))

    def fit():
        marks = []

        def mark(*_, **__):
            marks.append(now())

        # Keras calls a batch's end from another thread, so the clock reads its beginning.
        clock = keras.callbacks.LambdaCallback(on_train_batch_begin=mark, on_epoch_end=mark)
        model.fit(batches, callbacks=[clock], verbose=0)
        return (marks[-1] - marks[1]) / steps

    def bare():
        float(step(batch)["loss"])
        start = now()
        for _ in range(steps):
            logs = step(batch)
        float(logs["loss"])
        return (now() - start) / steps

    return fit, bare


def ours(case, steps):
    turns = dict(zip(("fit", "Bare compiled step"), through_fit(case, steps), strict=True))
    if case.startswith("dgan"):
        turns["fit, averaged generator"] = through_fit(case, steps, averaged=True)[0]
    if not case.endswith("mlp"):
        turns["fit, without XLA"] = through_fit(case, steps, xla=False)[0]
    return turns
