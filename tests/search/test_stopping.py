"""The audit's test, against enumeration and under an order that puts the positives last."""

import itertools
import math

import numpy as np
import polars as pl
import pytest
from claims import scored
from hypothesis import given
from hypothesis import strategies as st

import pu_keras as pu
from pu_keras.search.sentences import sentences
from pu_keras.search.stopping.boundaries import Design


def wrong_stops(design, positives, undecided=()):
    """The exact share of orders with a wrong stop. Rows at the places `undecided` are skipped."""
    wrong = 0
    for places in itertools.combinations(range(design.rows), positives):
        for read in range(design.rows + 1):
            skipped = [place for place in undecided if place < read]
            hits = sum(place < read and place not in skipped for place in places)
            found, total = design.found + hits, design.found + design.doubtful + positives
            is_wrong = found < design.recall * total - 1e-9
            if is_wrong and read >= (design.rows_needed(hits, len(skipped)) or math.inf):
                wrong += 1
                break
    return wrong / math.comb(design.rows, positives)


@given(st.integers(6, 13), st.integers(0, 14), st.integers(0, 1), st.sampled_from([0.6, 0.8, 0.9]))
def test_no_number_of_positives_is_missed_more_often_than_allowed(rows, found, doubtful, recall):
    design = Design(rows, found, doubtful, recall, 0.2)
    for positives in range(1, min(rows, 7)):
        assert wrong_stops(design, positives) <= 0.2
        assert wrong_stops(design, positives, undecided=(0, 3)) <= 0.2


def test_the_test_spends_most_of_its_error_rate():
    assert 0.14 < max(wrong_stops(Design(16, 12, 0, 0.8, 0.2), n) for n in (4, 5, 6)) <= 0.2


def test_without_a_hit_it_reads_until_missing_all_is_unlikely():
    # With 76 found, five more would make the recall fall below 95%. No hit has 70% of the 5%.
    def missing_all(read):
        return math.comb(10_000 - read, 5) / math.comb(10_000, 5)

    needed = Design(10_000, 76, 0, 0.95, 0.05).rows_needed(0)
    assert missing_all(needed) <= 0.035 < missing_all(needed - 1)


@pytest.mark.parametrize("found", [3, 150, 600])
def test_looking_after_every_row_is_wrong_in_at_most_one_search_in_twenty(found):
    design, random = Design(3000, found, 0, 0.95, 0.05), np.random.default_rng(found)
    for positives in (design.too_many(0), design.too_many(3), design.too_many(12)):
        hits = np.arange(positives)  # before each hit, the audit has had so many
        needed = np.array([design.rows_needed(k) or np.inf for k in hits.tolist()])
        places = np.sort(np.argsort(random.random((1000, 3000)), axis=1)[:, :positives], axis=1)
        is_short = found + hits < 0.95 * (found + positives) - 1e-9
        assert ((places >= needed) & is_short).any(axis=1).sum() <= 63


def two_kinds(seed, second=30, rows=1500, folder=None):
    """300 positives rank first, and half of them are labeled. A second kind ranks last."""
    random, kind = np.random.default_rng(seed), np.zeros(rows, int)
    kind[:300], kind[300 : 300 + second] = 1, 2
    kind = random.permutation(kind)
    labels = (kind == 1) & (random.random(rows) < 0.5)
    data = pu.PUData.from_labels(random.normal(size=(rows, 1)), labels)
    scores = random.normal(np.choose(kind, [0, 6, -6]))
    return pu.Search(scored(data, scores, folder), reviewer="a", draw_share=0), kind > 0


def answer(search, y, count=25, skip=()):
    rows = search.next(count)["row"].to_numpy()
    words = np.where(np.isin(rows, skip), "skipped", np.where(y[rows], "yes", "no"))
    if len(rows):
        search.record(pl.DataFrame({"row": rows, "verdict": words}))
    return rows


@pytest.mark.parametrize("seed", range(3))
def test_a_kind_that_ranks_last_is_found_before_the_stop(seed):
    search, y = two_kinds(seed)
    while not (status := search.status())["may_stop"]:
        assert 0 < status["more_to_review"] <= status["open"]
        answer(search, y, 60)
    assert status["found"] >= 0.95 * y.sum()


def test_the_status_says_that_an_audit_runs_and_then_what_it_showed():
    search, y = two_kinds(0, second=0)
    while search.status()["audit"] is None:
        answer(search, y)
    status = search.status()
    assert status["audit"] == {"read": 0, "hits": 0} and "random order" in " ".join(
        sentences(status)
    )
    read = len(answer(search, y, status["more_to_review"] - 1))
    assert search.status()["more_to_review"] == 1 and not search.status()["may_stop"]
    answer(search, y, 1)
    status = search.status()
    assert status["may_stop"] and status["audit"] == {"read": read + 1, "hits": 0}
    assert f"An audit read a random {read + 1} of" in " ".join(sentences(status))
    assert status["reviewed"] < 0.5 * 1350 and not search.status(recall=0.99)["may_stop"]


def test_only_the_answered_start_of_an_audit_counts():
    search, y = two_kinds(1, second=0)
    while search.status()["audit"] is None:
        answer(search, y)
    (held,) = pu.Search(search.folder, reviewer="b", second_share=0).next(1)["row"]
    answer(search, y, 500)
    assert search.status()["audit"]["read"] == 0 and not search.status()["may_stop"]
    search.record(pl.DataFrame({"row": [held], "verdict": "no"}))
    assert search.status()["may_stop"]


def test_skipped_rows_come_again_and_then_are_named():
    search, y = two_kinds(2, second=0, rows=600)
    hard = np.flatnonzero(~y)[::6]
    asked = []
    while len(rows := answer(search, y, 100, skip=hard)):
        asked += rows.tolist()
    assert [asked.count(row) for row in hard] == [2] * 50 and len(asked) == len(set(asked)) + 50
    status = search.status()
    assert (status["may_stop"], status["more_to_review"], status["open"]) == (False, 0, 50)
    assert "50 rows are pending or skipped twice" in " ".join(sentences(status))
    search.record(pl.DataFrame({"row": hard, "verdict": "no"}))
    assert search.status()["may_stop"]


def test_an_audit_goes_on_on_sheets():
    search, y = two_kinds(3, second=0)
    while search.status()["audit"] is None:
        answer(search, y)
    sheet = pl.read_csv(pu.review(search.folder, "s.csv", count=search.status()["more_to_review"]))
    search.record(
        sheet.with_columns(verdict=y[sheet["row"]]).sample(fraction=1, shuffle=True, seed=0)
    )
    assert search.status()["may_stop"]


def test_a_new_month_takes_the_stop_back():
    search, y = two_kinds(4, second=0)
    while not search.status()["may_stop"]:
        answer(search, y, 60)
    search.update(data=np.random.default_rng(9).normal(size=(900, 1)), train=False)
    status = search.status()
    assert not status["may_stop"] and status["audit"] is None
