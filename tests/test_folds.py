"""Which rows stay together in folds and splits."""

import numpy as np
import polars as pl
import pytest

import pu_keras as pu
from pu_keras.data import splits
from pu_keras.data.folds import assign_folds
from pu_keras.data.near_duplicates import alike

WORDS = [f"field{letter}" for letter in "abcdefghijklmn"]
COUNT = 200


def titles(count=COUNT, seed=0):
    return np.random.default_rng(seed).choice(WORDS, (count, 14)).tolist()


def with_copies(change):
    """Titles, then a changed copy of each, and labels that are noise which the two share."""
    texts = [*map(" ".join, titles()), *map(change, titles())]
    return texts, np.tile(np.random.default_rng(1).random(COUNT) < 0.3, 2)


def shouted(words):
    return ", ".join(words).upper() + "!"


@pytest.mark.parametrize(
    "change",
    [
        shouted,
        lambda words: " ".join(["Re: fwd", *words]),
        lambda words: " ".join([*words[:5], "barley", *words[6:]]),
        lambda words: "\u00a0".join(words[1:]).replace("fi", "ﬁ"),
    ],
    ids=["case and punctuation", "more words", "another word", "fewer words"],
)
def test_copies_of_a_document_share_a_fold_and_a_side(change):
    texts, labels = with_copies(change)
    table = pl.DataFrame({"title": texts, "n": np.arange(2 * COUNT) * 7 % 31, "known": labels})
    for data in (
        pu.PUData.from_labels(texts, labels),
        pu.PUData.from_table(table, label="known", text=True),
    ):
        folds = assign_folds(data, 5, seed=0)
        assert (folds[:COUNT] == folds[COUNT:]).all()
        assert len(np.unique(data.units)) > 0.95 * COUNT
        held = splits.held_out(data.split_order(0), data.labeled, 0.2)
        assert (held[:COUNT] == held[COUNT:]).all()


def test_scripts_without_spaces_are_compared_by_their_characters():
    texts = [
        "今天下午我们在图书馆讨论新的研究计划",
        "今天上午我们在图书馆讨论新的研究计划。",
        "明天会下雨",
    ]
    first, second, third = alike(np.array(texts, object))
    assert first == second != third


def test_documents_from_one_form_can_still_be_dealt_into_folds():
    form = "the payment for the order of customer {} was refused by the bank once again today"
    texts = [form.format(i) for i in range(300)]
    data = pu.PUData.from_labels([*texts, texts[0].upper()], np.arange(301) % 4 == 0)
    assert np.bincount(assign_folds(data, 5, seed=0)).min() > 50
    assert data.units[0] == data.units[-1]


def test_stock_phrases_do_not_chain_all_groups_together():
    texts = [" ".join(words) for words in titles()]
    groups = np.r_[np.arange(COUNT), 1 + np.arange(COUNT)]
    data = pu.PUData.from_labels(
        [*texts, *map(str.upper, texts)], np.arange(2 * COUNT) % 4 == 0, groups=groups
    )
    folds = assign_folds(data, 5, seed=0)
    assert np.bincount(folds).min() > 60
    assert all(len(set(folds[groups == group])) == 1 for group in groups)


@pytest.mark.slow
@pytest.mark.usefixtures("short_training")
def test_noise_on_near_duplicates_shows_no_signal():
    report = pu.train(pu.PUData.from_labels(*with_copies(shouted))).report
    assert report["verdict"].startswith("Don't use")
