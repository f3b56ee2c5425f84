"""The peers for tables: pandas, and one model of labeled against unlabeled rows.

    python benchmarks/script.py {lightgbm,pulearn} train TABLE MODEL
    python benchmarks/script.py {lightgbm,pulearn} predict MODEL TABLE SCORES

`lightgbm` is one LightGBM model. `pulearn` is Elkan and Noto's method around the same model.
"""

import json
import sys
from pathlib import Path

import lightgbm
import pandas as pd

SETTINGS = {"learning_rate": 0.04, "num_leaves": 15, "verbose": -1}
TREES = 300


def read(path):
    table = pd.read_csv(path)
    return table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "category"))


def train(peer, table, model):
    x = read(table)
    labeled = x.pop("labeled")
    if peer == "lightgbm":
        booster = lightgbm.train(
            SETTINGS | {"objective": "binary"}, lightgbm.Dataset(x, labeled), TREES
        )
        booster.save_model(model)
        return
    from pulearn import ElkanotoPuClassifier

    # pulearn takes only arrays, and can't store a model but by pickling it.
    levels = {name: x[name].cat.categories for name in x.select_dtypes("category")}
    estimator = lightgbm.LGBMClassifier(n_estimators=TREES, **SETTINGS)
    fitted = ElkanotoPuClassifier(estimator, 0.2, random_state=0)
    fitted.fit(as_array(x, levels), labeled.to_numpy())
    fitted.estimator.booster_.save_model(model)
    facts = {"c": fitted.c, "levels": {name: list(found) for name, found in levels.items()}}
    Path(f"{model}.json").write_text(json.dumps(facts))


def as_array(x, levels):
    codes = {name: x[name].cat.set_categories(found).cat.codes for name, found in levels.items()}
    return x.assign(**codes).to_numpy("float32")


def predict(peer, model, table, scores):
    booster, x = lightgbm.Booster(model_file=model), read(table)
    if peer == "lightgbm":
        probability = booster.predict(x)
    else:
        facts = json.loads(Path(f"{model}.json").read_text())
        probability = booster.predict(as_array(x, facts["levels"])) / facts["c"]
    pd.DataFrame({"probability": probability}).to_csv(scores, index=False)


if __name__ == "__main__":
    peer, step, *paths = sys.argv[1:]
    {"train": train, "predict": predict}[step](peer, *paths)
