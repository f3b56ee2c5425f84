import numpy as np
import pandas as pd
import pytest

import pu_keras as pu


@pytest.fixture(scope="session")
def claims():
    """Makes a table and its truth. The gold plan or a large amount makes a claim positive."""

    def make(count, seed=0, gold=0.15):
        random = np.random.default_rng(seed)
        plan = random.choice(["basic", "plus", "gold"], count, p=[0.6 - gold, 0.4, gold])
        amount = (1000 + random.gamma(2, 1000, count)).round()
        truth = (plan == "gold") | (amount > 5000)
        table = {
            "claim": [f"K{seed}-{i}" for i in range(count)],
            "plan": plan,
            "amount": amount,
            "age": random.integers(18, 80, count),
            "note": "none",
            "fraud": (truth & (random.random(count) < 0.5)).astype(int),
        }
        return pd.DataFrame(table), truth

    return make


@pytest.fixture(scope="session")
def trained(claims):
    data = pu.PUData.from_table(claims(2000)[0], label="fraud", id="claim")
    return pu.train(data, method="vpu", epochs=8, verbose=False)
