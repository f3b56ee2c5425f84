"""The peer for tables: pandas, and one LightGBM model of labeled against unlabeled rows.

python benchmarks/script.py train TABLE MODEL
python benchmarks/script.py predict MODEL TABLE SCORES
"""

import sys

import lightgbm
import pandas as pd


def read(path):
    table = pd.read_csv(path)
    return table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "category"))


def train(table, model):
    x = read(table)
    labeled = x.pop("labeled")
    settings = {"objective": "binary", "learning_rate": 0.04, "num_leaves": 15, "verbose": -1}
    lightgbm.train(settings, lightgbm.Dataset(x, labeled), 300).save_model(model)


def predict(model, table, scores):
    probability = lightgbm.Booster(model_file=model).predict(read(table))
    pd.DataFrame({"probability": probability}).to_csv(scores, index=False)


if __name__ == "__main__":
    {"train": train, "predict": predict}[sys.argv[1]](*sys.argv[2:])
