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
from pu_keras.search.stopping.audit import Goal, has_missed_kind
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
    # With 76 found, five more would make the recall fall below 95%. No hit has 90% of the 5%.
    def missing_all(read):
        return math.comb(10_000 - read, 5) / math.comb(10_000, 5)

    needed = Design(10_000, 76, 0, 0.95, 0.05).rows_needed(0)
    assert missing_all(needed) <= 0.045 < missing_all(needed - 1)


@pytest.mark.parametrize("found", [3, 150, 600])
def test_looking_after_every_row_is_wrong_in_at_most_one_search_in_twenty(found):
    design, random = Design(3000, found, 0, 0.95, 0.05), np.random.default_rng(found)
    for positives in (design.too_many(0), design.too_many(3), design.too_many(12)):
        hits = np.arange(positives)  # before each hit, the audit has had so many
        needed = np.array([design.rows_needed(k) or np.inf for k in hits.tolist()])
        places = np.sort(np.argsort(random.random((1000, 3000)), axis=1)[:, :positives], axis=1)
        is_short = found + hits < 0.95 * (found + positives) - 1e-9
        assert ((places >= needed) & is_short).any(axis=1).sum() <= 63


@pytest.mark.parametrize("last", [16, 30])
def test_with_the_positives_last_all_audits_together_keep_the_error_rate(last):
    """The ranking finds 300 and never another. Of the 1,000 rows left, 16 would miss the recall."""

    def found_at_the_stop(random):
        rows, found = np.arange(1000) < last, 300
        for attempt in itertools.count():
            design, rows = Goal().design(len(rows), found, 0, attempt), random.permutation(rows)
            for hits, read in enumerate([*np.flatnonzero(rows).tolist(), math.inf]):
                if read >= (design.rows_needed(hits) or math.inf):
                    return found + hits
                if has_missed_kind(design, read + 1, hits + 1, attempt):
                    break
            rows, found = rows[read + 1 :], found + hits + 1

    random = np.random.default_rng(last)
    wrong = sum(found_at_the_stop(random) < 0.95 * (300 + last) for _ in range(1000))
    assert (25 if last == 16 else 0) <= wrong <= 63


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
    assert status["hidden"]["low"] == 0 and status["hidden"]["high"] >= 15  # 16 would miss it
    assert f"An audit read a random {read + 1} of" in " ".join(sentences(status))
    assert status["reviewed"] < 0.5 * 1350 and not search.status(recall=0.99)["may_stop"]


def test_only_the_answered_start_of_an_audit_counts():
    search, y = two_kinds(1, second=0)
    while search.status()["audit"] is None:
        answer(search, y)
    (held,) = pu.Search(search.folder, reviewer="b", second_share=0).next(1)["row"]
    assert held not in answer(search, y, search.status()["more_to_review"] - 1)
    status = search.status()
    assert (status["audit"]["read"], status["more_to_review"], status["may_stop"]) == (0, 1, False)
    assert answer(search, y, 1).tolist() == [held]  # the idle colleague doesn't stall it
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


def test_two_sheets_of_an_audit_share_no_row_and_the_one_that_is_out_is_named():
    search, y = two_kinds(3, second=0)
    while search.status()["audit"] is None:
        answer(search, y)
    length = search.status()["more_to_review"]
    first, second = (pl.read_csv(pu.review(search.folder, f"{n}.csv", count=20)) for n in "ab")
    assert not set(first["row"]) & set(second["row"])
    search.record(second.with_columns(verdict=pl.int_range(20) < 2))
    waiting = search.status()
    assert waiting["audit"]["read"] == 0 and "a.csv" in waiting["stop"]["blockers"][0]
    assert waiting["more_to_review"] > length  # the two hits already lengthen it
    search.record(first.with_columns(verdict=False))
    status = search.status()
    assert status["audit"] == {"read": 40, "hits": 2} and not status["stop"]["blockers"]
    assert status["more_to_review"] == waiting["more_to_review"] - 20

    rest = pl.read_csv(pu.review(search.folder, "c.csv", count=status["more_to_review"]))
    again = pl.read_csv(pu.review(search.folder, "d.csv", count=10))
    assert again["row"].equals(rest["row"][:10])
    search.record(rest.with_columns(verdict=False))
    assert search.status()["may_stop"]
    assert search.status(confidence=0.999)["hidden"] == search.status()["hidden"]


def test_a_new_month_takes_the_stop_back():
    search, y = two_kinds(4, second=0)
    while not search.status()["may_stop"]:
        answer(search, y, 60)
    search.update(data=np.random.default_rng(9).normal(size=(900, 1)), train=False)
    status = search.status()
    assert not status["may_stop"] and status["audit"] is None


def test_open_rows_that_change_after_the_stop_take_it_back_until_they_are_read():
    random = np.random.default_rng(0)
    y = np.arange(1200) < 300
    table = pl.DataFrame(
        {"id": np.arange(1200), "x": random.normal(6.0 * y), "z": random.random(1200)}
    )
    table = table.with_columns(known=(pl.col("id") < 150).cast(int))
    data = pu.PUData.from_table(table, label="known", id="id")
    search = pu.Search(scored(data, table["x"].to_numpy()), reviewer="a", draw_share=0)
    while not search.status()["may_stop"]:
        answer(search, y, 60)
    changed = search.find(only="open")["row"][:40]
    is_changed = pl.col("id").is_in(changed.implode())
    search.update(data=table.with_columns(x=pl.col("x") + 6 * is_changed), train=False)
    status = search.status()
    assert (status["may_stop"], status["more_to_review"]) == (False, 40)
    assert "40 rows came or changed" in " ".join(status["warnings"])
    assert set(answer(search, y, 40)) == set(changed) and search.status()["may_stop"]

    search.update(data=table.with_columns(pl.col("z") + 0.01), train=False)
    status = search.status()
    assert status["audit"] is None and not status["may_stop"]
    assert (status["hidden"]["low"], status["hidden"]["high"]) == (0, status["open"])


def test_a_sheet_that_never_comes_back_neither_starts_an_audit_early_nor_stalls_the_search():
    search, y = two_kinds(5, second=0)
    pu.review(search.folder, "s.csv", count=0, top=100)
    while not (status := search.status())["may_stop"]:
        assert status["audit"] is None or status["found"] == y.sum()
        answer(search, y, 60)
    assert status["audits_given_up"] == 0 and status["reviewed"] < 800


def test_the_best_guess_is_not_zero_while_a_missed_kind_is_being_found():
    search, y = two_kinds(0, second=80)
    while not search.status()["audits_given_up"]:
        answer(search, y, 20)
    hits = int(y[answer(search, y, 50)].sum())
    status = search.status()
    assert status["hidden"]["estimate"] >= max(1, hits)
    assert "knew nothing of the positives that an audit" in " ".join(status["warnings"])


def width(status):
    return status["hidden"]["high"] - status["hidden"]["low"]


def overlapping(seed, labeled=150, draw_share=None, amounts=None):
    """Of 3,000 rows 500 are positive, and the highest of those are labeled most often."""
    random = np.random.default_rng(seed)
    y = random.permutation(3000) < 500
    scores = random.normal(2.0 * y)
    known = np.argsort(-np.where(y, scores + random.normal(0, 2, 3000), -np.inf))[:labeled]
    table = pl.DataFrame({"x": scores, "known": np.isin(np.arange(3000), known).astype(int)})
    options = {} if amounts is None else {"value": "amount"}
    table = table if amounts is None else table.with_columns(amount=amounts)
    data = pu.PUData.from_table(table, label="known", **options)
    return pu.Search(scored(data, scores), reviewer="a", draw_share=draw_share), y


@pytest.mark.parametrize("labeled", [5, 150])
def test_two_hundred_verdicts_give_a_range_that_holds_and_says_something(labeled):
    held, ratios = [], []
    for seed in range(5):
        search, y = overlapping(seed, labeled)
        for _ in range(4):
            answer(search, y, 50)
        status = search.status()
        _, low, high = status["hidden"].values()
        held.append(low <= y.sum() - status["found"] <= high)
        ratios.append(high / low)
    assert sum(held) >= 4 and np.median(ratios) < 5


def test_a_long_run_of_suspects_without_a_hit_lowers_the_estimate_but_not_the_high_end():
    y = np.arange(400) < 130
    data = pu.PUData.from_labels(np.arange(400.0)[:, None], np.arange(400) < 60)
    search = pu.Search(scored(data, np.random.default_rng(0).normal(size=400)), draw_share=1)
    answer(search, y, 40)
    search = pu.Search(search.folder, draw_share=0, recall=1)
    search.record(pl.DataFrame({"row": np.arange(60, 130), "verdict": "yes"}))
    answer(search, y, 150)
    hidden = search.status()["hidden"]
    assert hidden["low"] == 0 and hidden["estimate"] <= 2 < hidden["high"]


def test_a_sheet_counts_the_top_rows_that_it_left_open_also_with_few_labels():
    search, y = overlapping(0, labeled=20)
    sheet = pl.read_csv(pu.review(search.folder, "s.csv", count=900))
    search.record(sheet.with_columns(verdict=y[sheet["row"]]))
    status = search.status()
    assert status["hidden"]["estimate"] == pytest.approx(y.sum() - status["found"], rel=0.2)


def test_live_answers_after_a_sheet_do_not_widen_the_range():
    search, y = overlapping(0)
    sheet = pl.read_csv(pu.review(search.folder, "s.csv"))
    search.record(sheet.with_columns(verdict=y[sheet["row"]]))
    before = width(search.status())
    for count in (1, 5, 30):
        answer(search, y, count)
        assert width(search.status()) < 1.2 * before


def test_the_value_found_stands_beside_the_value_hidden_and_negative_amounts_are_audited():
    amounts = np.where(np.arange(3000) % 5, 100.0, -20.0)
    search, y = overlapping(1, amounts=amounts)
    while not (status := search.status())["may_stop"]:
        if status["reviewed"] == 300:
            found, said = status["found_value"], " ".join(sentences(status))
            assert f"The found positives are worth {found:,.0f}, and the hidden ones about" in said
            is_found = np.isin(np.arange(3000), search.find(only="found")["row"])
            assert found == amounts[is_found].sum()
            left = amounts[y & ~is_found].clip(0).sum()
            assert status["hidden_value"]["low"] <= left <= status["hidden_value"]["high"]
        answer(search, y, 300)
    assert status["found"] >= 0.95 * y.sum()


def test_a_started_search_gives_no_range_before_its_sample_and_one_that_holds_after():
    random = np.random.default_rng(0)
    y = random.random(800) < 0.25
    words = [random.choice(40, 12) + 14 * positive for positive in y]
    titles = [" ".join(f"word{'x' * (n % 7)}{chr(97 + n // 7)}" for n in own) for own in words]
    pu.start(titles, criteria=titles[y.argmax()], out="started", verbose=False)
    search = pu.Search("started", reviewer="a", draw_share=0.5)
    status = search.status()
    assert (status["basis"], status["hidden"]["low"], status["hidden"]["high"]) == ("none", 0, 800)
    assert "It isn't known yet how many" in " ".join(sentences(status))
    for _ in range(6):
        answer(search, y, 20)
    status = search.status()
    assert status["hidden"]["low"] <= y.sum() - status["found"] <= status["hidden"]["high"] < 400
