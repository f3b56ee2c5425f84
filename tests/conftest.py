import os

# Test processes run side by side, so each keeps to one thread.
for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "TF_NUM_INTRAOP_THREADS"):
    os.environ.setdefault(name, "1")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import pytest  # noqa: E402
from hypothesis import settings  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    os.environ["PU_KERAS_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def short_training(monkeypatch):
    """The automatic method with one short learner of each kind."""
    from dataclasses import replace

    from pu_keras.training.auto import columns, pixels

    for name, (style, learner) in list(columns.LEARNERS.items()):
        if name in ("linear", "sparse network"):
            monkeypatch.delitem(columns.LEARNERS, name)
        else:
            short = {"steps": 200, "rounds": 20, "trees": 10}
            short = {key: value for key, value in short.items() if hasattr(learner, key)}
            monkeypatch.setitem(columns.LEARNERS, name, (style, replace(learner, **short)))
    monkeypatch.setattr(pixels, "STEPS", 60)
