"""Scoring new input: its check, its reasons and its top rows."""

import re
import shutil
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import toys

import pu_keras as pu

pytestmark = pytest.mark.xdist_group("report")
FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "format-1"
REASONS = ["reason_1", "reason_2", "reason_3"]


@pytest.mark.parametrize("count", [1, 5, 40, 3000])
def test_fresh_rows_pass_the_strict_check(trained, claims, count):
    assert len(trained.predict(claims(count, seed=count)[0], strict=True)) == count


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"amount": lambda t: t["amount"] / 1000}, "'amount' has other values: most are 1.4"),
        ({"age": np.nan}, "'age' is empty in 100% of the rows, against 0% in training"),
        (
            {"plan": lambda t: t["plan"].str[0]},
            "'plan' has values .* such as .*'g'.* were .*'gold'",
        ),
    ],
)
def test_a_changed_column_is_named_and_strict_refuses(trained, claims, change, message, tmp_path):
    table = claims(200, seed=1)[0].assign(**change)
    with pytest.warns(UserWarning) as caught:
        trained.predict_proba(table)
    assert caught[0].filename == __file__
    assert re.search(message, str(caught[0].message))
    with pytest.raises(pu.PUError, match=message):
        trained.write_scores(table, tmp_path / "scores.csv", strict=True)
    assert not list(tmp_path.iterdir())


def test_a_shifted_share_shows_in_the_scores_unless_it_is_stated(by_hand):
    classifier = by_hand(toys.linear(), toys.case_control())
    x = toys.gaussians(1000, prior=0.02, seed=1)[0]
    with pytest.raises(pu.PUError, match=r"scores of the input are unlike.*command evaluate"):
        classifier.predict(x, strict=True)
    assert classifier.adjusted(prior=0.02).predict(x, strict=True).mean() < 0.05


def test_images_are_checked_and_have_no_reasons(by_hand):
    images, y = toys.bars(300)
    data = pu.PUData.simulate(images, y, n_labeled=50)
    classifier = by_hand(pu.networks.mlp((12, 12, 1), ()), data)
    fresh = toys.bars(100, seed=1)[0]
    classifier.predict(fresh, strict=True)
    with pytest.raises(pu.PUError, match="'brightness' has other values"):
        classifier.predict(255 - fresh, strict=True)
    with pytest.raises(pu.PUError, match="Reasons name columns or words"):
        classifier.explain(fresh)


def test_reasons_name_the_known_cause_with_its_value(trained, claims):
    table = claims(1000, seed=2)[0]
    first = trained.explain(table)["reason_1"].to_numpy()
    gold, large = table["plan"] == "gold", table["amount"] > 5500
    assert np.mean(first[gold & (table["amount"] < 4000)] == "plan = gold") > 0.95
    expected = [f"amount = {amount:.0f}" for amount in table["amount"][large & ~gold]]
    assert np.mean(first[large & ~gold] == expected) > 0.95


def test_an_array_has_numbered_reasons(by_hand):
    classifier = by_hand(toys.linear((1.0, 0.0)), toys.case_control())
    found = classifier.explain([[3.5, 9.0], [-4.0, 9.0]])
    assert found.rows() == [("number 0 = 3.5", "", ""), ("", "", "")]


def test_a_private_folder_gives_the_same_reasons_and_checks(trained, claims, tmp_path):
    trained.save(tmp_path / "model", private=True)
    private, table = pu.Classifier.load(tmp_path / "model"), claims(50, seed=3)[0]
    assert private.explain(table).equals(trained.explain(table))
    assert private.explain(table[7:8]).equals(trained.explain(table)[7:8])
    with pytest.raises(pu.PUError, match="'age'"):
        private.predict(table.assign(age=table["age"] * 365), strict=True)
    assert not any(b"K0-" in file.read_bytes() for file in (tmp_path / "model").iterdir())


def test_a_private_folder_keeps_no_list_of_ids(claims, by_hand, tmp_path):
    claims(200)[0][["claim", "amount", "age"]].to_csv(tmp_path / "claims.csv", index=False)
    ids = [f"K0-{i}" for i in range(30)]
    data = pu.PUData.from_table(tmp_path / "claims.csv", id="claim", positive_ids=ids)
    by_hand(toys.linear(), data).save(tmp_path / "model", private=True)
    assert not any(b"K0-" in file.read_bytes() for file in (tmp_path / "model").iterdir())


@pytest.mark.parametrize("private", [False, True])
def test_a_folder_of_format_1_has_reasons(private, tmp_path):
    shutil.copytree(FORMAT_1 / "table", tmp_path / "model")
    if private:
        (tmp_path / "model" / "sample.npy").unlink()
    classifier, table = pu.Classifier.load(tmp_path / "model"), toys.customers(100, seed=1)[0]
    first = classifier.explain(table)["reason_1"].to_numpy()
    assert set(first[(table["plan"] == "gold") & (table["amount"] < 100)]) == {"plan = gold"}
    if private:
        with pytest.raises(pu.PUError, match="at least 4 rows"):
            classifier.explain(table[:1])


def test_top_rows_are_ranked_across_chunks_and_counted(by_hand, tmp_path, capsys):
    classifier = by_hand(toys.linear(), toys.case_control(gap=2))
    x = toys.gaussians(40_000, gap=2, seed=1)[0]
    classifier.write_scores(x, tmp_path / "top.csv", top=25, explain=True)
    top = pd.read_csv(tmp_path / "top.csv")
    assert list(top) == ["row", "probability", "prediction", *REASONS]
    assert (
        top["row"].tolist() == np.argsort(-classifier.predict_proba(x), stable=True)[:25].tolist()
    )
    assert top["reason_1"].tolist() == [f"number 0 = {value:.7g}" for value in x[top["row"], 0]]
    assert f"Flagged {classifier.predict(x).sum():,} of 40,000 rows" in capsys.readouterr().err
    with pytest.raises(pu.PUError, match="`top` must be a whole number"):
        classifier.write_scores(x, tmp_path / "none.csv", top=0)


def test_scores_carry_the_id_and_only_the_columns_that_were_asked_for(trained, claims, tmp_path):
    table = claims(20, seed=4)[0].assign(plan=["=cmd"] + ["gold"] * 19)
    with warnings.catch_warnings(action="ignore"):
        trained.write_scores(table, tmp_path / "plain.csv")
        trained.write_scores(table.drop(columns="claim"), tmp_path / "why.csv", explain=True)
        trained.write_scores(table, tmp_path / "top.csv", top=100)
    plain, why, top = (pd.read_csv(tmp_path / f"{name}.csv") for name in ("plain", "why", "top"))
    assert list(plain) == ["claim", "probability", "prediction"]
    assert list(why) == ["probability", "prediction", *REASONS]
    assert len(top) == 20 and top["claim"].tolist() == table["claim"][top["row"]].tolist()
