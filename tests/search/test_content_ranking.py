"""The quick ranker, which needs no trained model."""

import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pu_keras.search.content_ranking import ContentRanker

RELEVANT = np.arange(200) % 10 == 3
NOTHING = np.zeros(200, int)
THREE = (RELEVANT & (np.arange(200) < 30)).astype(int)


def texts(topic=(), common=tuple(f"w{i}" for i in range(60)), space=" "):
    """Documents of common words. The relevant ones also have three words of the `topic`."""
    random = np.random.default_rng(0)
    own = [random.choice(topic, 3) if topic and relevant else [] for relevant in RELEVANT]
    return [space.join([*random.choice(common, 12), *words]) for words in own]


def relevant_at_the_top(scores):
    return RELEVANT[np.argsort(-scores)[:20]].sum()


def test_three_positives_find_the_others():
    documents = texts(["otter", "holt", "spraint"])
    assert relevant_at_the_top(ContentRanker(documents).scores(THREE)) >= 14  # 2 by chance


@pytest.mark.parametrize(
    "documents, criteria",
    [
        (texts(["spraints", "riverbanks"]), "Sprainting on the\nRIVERBANK"),
        (texts(["水獺", "河岸"], tuple("一二三四五六七八九十日月火木金土"), ""), "河岸的水獺"),
    ],
    ids=["other forms of the words", "a script without spaces"],
)
def test_criteria_alone_find_them(documents, criteria):
    assert relevant_at_the_top(ContentRanker(documents, criteria=criteria).scores(NOTHING)) >= 18


def test_verdicts_outweigh_the_criteria():
    documents = texts(["otter", "holt"])
    known = np.where(RELEVANT, 1, -1) * (np.arange(200) < 100)
    scores = ContentRanker(documents, criteria=documents[0]).scores(known)
    assert RELEVANT[100:][np.argsort(-scores[100:])[:10]].all()


@pytest.mark.parametrize("source", ["keywords", "vectors", "pictures", "criteria_vector"])
def test_each_source_of_features_counts(source):
    vectors = np.random.default_rng(0).normal(size=(200, 8)) + 4 * RELEVANT[:, None]
    keywords = pl.DataFrame({"keywords": ["Otters; Rivers" if r else None for r in RELEVANT]})
    blank = [""] * 200
    ranker, known = {
        "keywords": (ContentRanker(blank, references=keywords), THREE),
        "vectors": (ContentRanker(blank, vectors=vectors, criteria="Otters"), THREE),
        "pictures": (ContentRanker(pictures=vectors), THREE),
        "criteria_vector": (ContentRanker(blank, None, vectors, None, "x", vectors[3]), NOTHING),
    }[source]
    assert relevant_at_the_top(ranker.scores(known)) == 20


def test_without_a_positive_or_criteria_all_rows_tie():
    assert not ContentRanker(texts()).scores(-THREE).any()


@settings(max_examples=25)
@given(st.lists(st.tuples(st.text(), st.integers(-1, 1)), min_size=1, max_size=5), st.text())
def test_any_few_documents_get_a_score(rows, criteria):
    documents, known = zip(*rows, strict=True)
    scores = ContentRanker(documents, criteria=criteria).scores(np.array(known))
    assert scores.shape == (len(rows),) and np.isfinite(scores).all()


@pytest.mark.slow
def test_ranking_loads_no_training_library():
    program = (
        "import sys; from pu_keras.search.content_ranking import ContentRanker;"
        "ContentRanker(['an otter', 'a tax'], criteria='otter').scores([0, 0]);"
        "sys.exit('keras' in sys.modules or 'tensorflow' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
