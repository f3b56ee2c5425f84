"""The n-gram features, and the linear learners on them."""

import math
import unicodedata

import corpus
import keras
import numpy as np
import pytest
import tensorflow as tf
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from pu_keras.data.inputs.text.documents import MAX_CHARACTERS
from pu_keras.data.inputs.text.ngrams import NGrams
from pu_keras.data.inputs.text.spelling import spelled
from pu_keras.training.learners.base import Task
from pu_keras.training.learners.linear import Centred, Contrasted, Topical


def strings(*documents):
    return np.array(documents, object)


def words(document):
    return spelled(tf.constant([document])).numpy()[0].decode().split()


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        ("Straße\tＡＢ\xa0ﬁn", ["strasse", "ab", "fin"]),
        ("hy\xadphen,£5", ["hyphen", ",", "£", "5"]),
        ("error 404 at 07700900123", ["error", "404", "at", "00000"]),
        ("我的iPhone坏了", ["我", "的", "iphone", "坏", "了"]),
        ("नमस्ते दुनिया", ["नमस्ते", "दुनिया"]),
        (b"a\xffb", ["a", "\ufffd", "b"]),
    ],
)
def test_spelling(document, expected):
    assert words(document) == expected


def test_composed_and_decomposed_text_is_spelled_alike():
    text = "Café 한글 がっこう Việt"
    assert words(unicodedata.normalize("NFD", text)) == words(text)


def test_features_are_tf_idf_as_worked_out_by_hand():
    layer = NGrams.fitted(strings("ab c", "ab d", "ab e", "ab xy f", "xy g", "h xy"))
    ab, xy = ((1 + math.log(7 / (1 + documents))) ** 1.5 for documents in (4, 3))
    expected = np.array([ab, (1 + math.log(3)) * xy])
    found = layer.matrix(strings("xy AB xy xy unknown", "", "unknown")).toarray()
    np.testing.assert_allclose(np.sort(found[0]), expected / np.linalg.norm(expected), atol=1e-3)
    assert not found[1:].any()


def test_a_word_of_two_documents_is_unknown_however_often_they_are_repeated():
    repeats = ["secret plan", "Secret  plan", "SECRET plan", "a secret"] * 5
    layer = NGrams.fitted(strings(*repeats, "plan b", "plan c"))
    assert layer.matrix(strings("secret", "plan")).getnnz(axis=1).tolist() == [0, 3]


def test_no_ngram_spans_two_documents_and_the_end_of_a_long_one_is_not_read():
    layer = NGrams.fitted(strings("a b c 1", "a b c 2", "a b c 3"))
    together = layer.matrix(strings("a", "b", "c", " " * MAX_CHARACTERS + "a"))
    assert together.getnnz(axis=1).tolist() == [1, 1, 1, 0]
    assert layer.matrix(strings("a b c")).nnz == 6


def test_the_words_of_a_heading_count_again_but_a_last_line_break_makes_none():
    layer = NGrams.fitted(strings("hi\n1", "hi\n2", "hi\n3"))
    found = layer.matrix(strings("hi\r\n\nthere", "hi there", "hi\n", "there\nhi"))
    assert found.getnnz(axis=1).tolist() == [2, 1, 1, 1]


def task(x, labeled, **more):
    return Task(x, labeled, np.arange(len(labeled)) % 3, 0, **more)


@pytest.mark.parametrize("language", [corpus.ENGLISH, corpus.CHINESE], ids=["English", "Chinese"])
@pytest.mark.parametrize("learner", [Contrasted("ngrams"), Topical("ngrams")], ids=repr)
def test_learners_find_the_hidden_positives_and_their_layer_agrees(learner, language):
    documents, truth, labeled = corpus.tickets(240, language=language)
    ngrams = NGrams.fitted(strings(*documents))
    x = ngrams.matrix(strings(*documents))
    member = learner.fit(task(x, labeled))
    assert roc_auc_score(truth[~labeled], member.scores[~labeled]) > 0.97
    raw = keras.Input((), dtype="string")
    model = keras.Model(raw, learner.layer(member.models[:1], x.shape[1:], 2.0)(ngrams(raw)))
    found = np.ravel(model(tf.constant(documents[::3])))
    np.testing.assert_allclose(found, 2 * member.scores[::3], atol=1e-4)


def test_a_fold_never_learns_from_its_own_labels():
    documents, _, labeled = corpus.tickets(120)
    x = NGrams.fitted(strings(*documents)).matrix(strings(*documents))
    flipped = labeled ^ (np.arange(120) % 3 == 0)
    first, second = (
        next(Contrasted("ngrams").mapped(task(x, y))).features for y in (labeled, flipped)
    )
    assert (first != second).nnz == 0


def test_soft_labels_are_learned_as_log_odds_under_their_weights():
    x = 5 + np.random.default_rng(0).normal(size=(900, 2)).astype(np.float32)
    odds = 2 * (x[:, 0] - 5) - 1
    ignored = np.arange(900) >= 600
    targets = np.tile(np.where(ignored, 1, expit(odds)), (3, 1))
    soft = task(x, np.zeros(900, bool), targets=targets, weights=np.where(ignored, 0.0, 1.0))
    np.testing.assert_allclose(Centred("sentences").fit(soft).scores, odds, rtol=0.02, atol=0.02)
