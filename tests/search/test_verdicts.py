"""Votes, conflicts, final decisions, reasons and names."""

import pandas as pd
import polars as pl
import pytest
from claims import HOSTILE, TABLE, command, gather, ranked, read

import pu_keras as pu
from pu_keras.search.evidence import evidence_of

OPEN, LABELED = (TABLE["id"][TABLE["fraud"] == label].tolist() for label in (0, 1))


@pytest.fixture
def folder():
    return ranked(read())


def say(folder, reviewer, names, verdict, **more):
    pu.Search(folder, reviewer=reviewer).record(
        pl.DataFrame({"id": names, "verdict": verdict, **more})
    )


def counts(folder):
    status = pu.Search(folder).status()
    return (
        status["found"] - len(LABELED),
        status["conflicts"],
        status["second_opinions"]["differing"],
    )


def test_conflicts_in_both_directions_are_listed_and_a_decision_wins_everywhere(folder):
    say(folder, "Ann", OPEN[:3], ["yes", "no", "yes"])
    say(folder, "Bo", OPEN[:3], ["no", "yes", "yes"])
    search = pu.Search(folder, reviewer="Cy")
    assert search.conflicts().drop("row").rows() == [(OPEN[0], "yes", "no"), (OPEN[1], "no", "yes")]
    assert search.conflicts().columns == ["row", "id", "Ann", "Bo"] and counts(folder) == (1, 2, 2)

    command(f"status {folder} --conflicts conflicts.csv")
    pd.read_csv("conflicts.csv").assign(verdict=["no", "yes"], reason="rules").to_csv(
        "conflicts.csv"
    )
    command(f"update {folder} --decisions conflicts.csv --no-train")
    assert counts(folder) == (2, 0, 2) and search.conflicts().is_empty()
    command(f"status {folder} --found found.csv --excluded excluded.csv")
    assert set(pd.read_csv("found.csv")["id"]) == {*LABELED, *OPEN[1:3]}
    (excluded,) = pd.read_csv("excluded.csv").to_dict("records")
    assert (excluded["id"], excluded["review_how"], excluded["review_why"]) == (
        OPEN[0],
        "decided",
        "rules",
    )
    with search.store.reading() as state:
        values = evidence_of(state).verdicts.values
    assert values[TABLE["id"].isin(OPEN[:3])].tolist() == [-1, 1, 1]


def test_only_a_decision_withdraws_a_label(folder):
    with pytest.raises(pu.PUError, match=r"the data has it as positive.*decide"):
        say(folder, "Ann", LABELED[:1], "no")
    search = pu.Search(folder)
    search.decide(pl.DataFrame({"id": LABELED[:1], "verdict": "no"}))
    with search.store.reading() as state:
        assert (evidence_of(state).labels > 0).sum() == len(LABELED) - 1 == search.status()["found"]
    search.decide(pl.DataFrame({"id": LABELED[:1], "verdict": "withdrawn"}))
    assert search.status()["found"] == len(LABELED)


def test_a_correction_leaves_the_agreement_and_an_undo_takes_the_slip_out_of_it(folder):
    say(folder, "Ann", OPEN[:2], "yes")
    say(folder, "Bo", OPEN[:2], "no")
    say(folder, "Bo", OPEN[1:2], "withdrawn")
    assert counts(folder) == (1, 1, 1)
    say(folder, "Bo", OPEN[:1], "yes")
    assert counts(folder) == (2, 0, 1)


def test_a_reviewer_stays_the_same_person_under_a_new_name(folder):
    say(folder, "guest", OPEN[:20], "no")
    say(folder, "Bo", OPEN[20:21], "no")
    search = pu.Search(folder, reviewer="guest", second_share=1)
    with pytest.raises(pu.PUError, match="another reviewer's"):
        search.rename(" bo ")
    search.rename("Ann")
    assert not set(pu.Search(folder, reviewer="ANN", second_share=1).next(30)["id"]) & set(
        OPEN[:20]
    )
    search.write_excluded("excluded.csv")
    assert pd.read_csv("excluded.csv")["review_by"].tolist() == ["Ann"] * 20 + ["Bo"]


def test_reasons_and_notes_are_kept_as_text_and_a_rows_own_note_is_none(folder):
    search = pu.Search(folder, reviewer="Ann")
    rows = search.next(2).with_columns(verdict=pl.lit("no"), reason=pl.lit("=too small"))
    search.record(rows.with_columns(note=pl.Series([HOSTILE, "called them"])))
    search.write_excluded("excluded.csv")
    written = pd.read_csv("excluded.csv").set_index("id").loc[rows["id"]].fillna("")
    assert written["review_why"].tolist() == ["'=too small"] * 2
    assert written["review_remark"].tolist() == ["", "called them"]


def test_the_history_sets_what_a_model_promised_beside_what_came_of_it(folder):
    say(folder, "Ann", [*OPEN[:30], OPEN[500]], ["yes"] * 12 + ["no"] * 18 + ["yes"])
    (line,) = pu.Search(folder).history().rows(named=True)
    assert (line["verdicts"], line["suspects"], line["reviewed"], line["found"]) == (0, 100, 30, 12)
    assert line["promised_low"] <= line["promised"] <= line["promised_high"] <= 100


def test_a_sheet_from_a_copy_of_the_folder_counts_as_a_sample(folder):
    sheet = pd.read_csv(pu.review(ranked(read()), "s.csv", count=40)).assign(
        verdict=["yes", "no"] * 20
    )
    pu.Search(folder).record(sheet)
    assert (
        pu.Search(folder).status()["basis"] == "review"
        and len(gather(sheet, read())[1].rounds) == 1
    )
