import gc
import os

# Test processes run side by side, so each keeps to one thread.
for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "TF_NUM_INTRAOP_THREADS"):
    os.environ.setdefault(name, "1")
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # some tests import ONNX Runtime before pu_keras
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# Most tests spend longer compiling a step than running it. With XLA_FLAGS set and empty they
# compile as users do, which is how CI runs the tests of the kernels once more.
os.environ.setdefault(
    "XLA_FLAGS",
    "--xla_backend_optimization_level=1 --xla_llvm_disable_expensive_passes=true "
    "--xla_cpu_parallel_codegen_split_count=1 --xla_backend_extra_options="
    "xla_cpu_disable_new_fusion_emitters=true,xla_cpu_disable_loop_unrolling=true,"
    "xla_cpu_disable_slp_vectorizer=true",
)

import pytest  # noqa: E402
from hypothesis import settings  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")

gc.set_threshold(100_000, 50, 100)

UNDER_XLA = {f"test_{name}" for name in ("contract", "convnet", "fit", "kernels", "papers")}


@pytest.fixture(autouse=True)
def _quick_garbage_collection():
    """Traced graphs leave millions of objects, which later collections then needn't visit."""
    yield
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    os.environ["PU_KERAS_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session", autouse=True)
def _quick_tracing():
    import hurry

    hurry.in_graphs()


@pytest.fixture(scope="module", autouse=True)
def _xla_only_where_it_is_tested(request):
    """Elsewhere a step runs as a plain graph, which is ready seconds sooner."""
    import tensorflow as tf

    from pu_keras.backends import backend, kernels

    def plain(function, *_, **__):
        return tf.function(function, reduce_retracing=True, autograph=False)

    with pytest.MonkeyPatch.context() as patch:
        if request.path.stem not in UNDER_XLA:
            patch.setattr(kernels, "compiled", plain)
            patch.setattr(backend, "compiled", plain)
        yield


@pytest.fixture
def short_training(monkeypatch):
    """The automatic method with every learner and student, each cut short."""
    from dataclasses import replace

    from pu_keras.training.learners import fold_training, self_training, variational
    from pu_keras.training.learners.registry import LEARNERS, STUDENTS

    for module in (fold_training, self_training, variational):
        monkeypatch.setattr(module, "HALF_BATCH", 16)

    def shortened(learner, steps):
        most = {"steps": steps, "rounds": 20}
        own = {name: getattr(learner, name) for name in most if hasattr(learner, name)}
        return replace(learner, **{name: min(own[name], most[name]) for name in own})

    for name, learner in list(LEARNERS.items()):
        monkeypatch.setitem(LEARNERS, name, shortened(learner, 60 if name == "convnet" else 150))
    for name, student in list(STUDENTS.items()):
        short = student._replace(learner=shortened(student.learner, 150))
        monkeypatch.setitem(STUDENTS, name, short)


@pytest.fixture(scope="session", autouse=True)
def _no_sentence_encoder():
    """Only the tests that ask for an encoder download or run one."""
    from pu_keras.data.inputs.text import choice

    choice.DEFAULT = "none"


@pytest.fixture(scope="session", autouse=True)
def _saved_models_checked_here():
    """A new process takes seconds to import TensorFlow. CHECK_IN_NEW_PROCESS asks for one."""
    from pu_keras.export import agreement, standalone

    in_new_process = agreement._run

    def run(path, format, feeds):
        if format != "saved_model" or os.environ.get("CHECK_IN_NEW_PROCESS"):
            return in_new_process(path, format, feeds)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(standalone, "_block", lambda *_: None)
            patch.setattr(standalone, "_needs_text_operations", lambda _: False)
            return standalone._answer(format, path, feeds)

    agreement._run = run


@pytest.fixture(scope="session")
def by_hand():
    """Makes a classifier from a network that needs no training."""
    import keras

    import pu_keras as pu

    def make(network, data, prior=0.4):
        model = pu.UPU(network, prior)
        model.compile(keras.optimizers.SGD(0.0), jit_compile=False)
        model.fit(data.batches(steps=1), verbose=0)
        return model.to_classifier(data)

    return make
