"""Turns a document into token ids without TensorFlow, exactly as keras-hub's tokenizers do.

A SavedModel tokenizes with those, and must agree with `predict` on any text. The `tokenizers`
library differs from them on control characters and on compatibility characters such as "…".
"""

import unicodedata
from collections.abc import Callable
from functools import lru_cache
from itertools import chain, islice

import regex

from pu_keras.data.inputs.text.documents import MOST_CHARACTERS_PER_TOKEN

Tokenizer = Callable[[str], list[int]]

_LONGEST_WORD_BYTES = 100
_ALONE = (  # punctuation and Chinese characters, each of which is a word
    r"!-/:-@\[-`{-~\p{P}\u3400-\u4DBF\u4E00-\u9FFF\uF900-\uFAFF"
    r"\U00020000-\U0002A6DF\U0002A700-\U0002CEAF\U0002F800-\U0002FA1F"
)
_WORD = regex.compile(rf"[{_ALONE}]|[^{_ALONE} \p{{Cc}}\p{{Cf}}]+")
_ACCENT = regex.compile(r"\p{Mn}")
_IGNORABLE = regex.compile(r"\p{Default_Ignorable_Code_Point}")


def word_piece(vocabulary: bytes, length: int, lowercase: bool, strip_accents: bool) -> Tokenizer:
    """BERT's tokenizer, which gives at most `length` ids. The `vocabulary` has a token a line."""
    ids = {token: i for i, token in enumerate(vocabulary.decode().split("\n"))}

    @lru_cache(maxsize=2**16)
    def pieces(word: str) -> list[int]:
        """The longest known start of the word, then that of the rest, and so on."""
        word = _folded(word) if lowercase else word
        if len(word.encode()) > _LONGEST_WORD_BYTES:
            return [ids["[UNK]"]]
        found: list[int] = []
        while word:
            prefix = "##" if found else ""
            end = next((n for n in range(len(word), 0, -1) if prefix + word[:n] in ids), 0)
            if not end:
                return [ids["[UNK]"]]
            found.append(ids[prefix + word[:end]])
            word = word[end:]
        return found

    def tokenize(document: str) -> list[int]:
        text = _start(document, length).partition("\0")[0]  # where tensorflow-text stops
        if strip_accents:
            text = _ACCENT.sub("", unicodedata.normalize("NFD", text))
        found = chain.from_iterable(map(pieces, _WORD.findall(text)))
        return [ids["[CLS]"], *islice(found, length - 2), ids["[SEP]"]]

    return tokenize


def sentence_piece(model: bytes, length: int) -> Tokenizer:
    """XLM-R's tokenizer, which gives at most `length` ids, from its SentencePiece `model`."""
    from sentencepiece import SentencePieceProcessor

    processor = SentencePieceProcessor(model_proto=model)
    first, last, unknown = 0, 2, 3  # XLM-R numbers these anew, and every other piece one higher

    def tokenize(document: str) -> list[int]:
        found = processor.encode(_start(document, length))[: length - 2]
        return [first, *(i + 1 if i else unknown for i in found), last]

    return tokenize


def _start(document: str, length: int) -> str:
    """As much of the document as `length` tokens can cover, without any lone surrogate."""
    return document[: MOST_CHARACTERS_PER_TOKEN * length].encode(errors="replace").decode()


def _folded(word: str) -> str:
    """Unicode's NFKC_Casefold."""
    folded = unicodedata.normalize("NFKC", word).casefold()
    return unicodedata.normalize("NFKC", _IGNORABLE.sub("", folded))
