"""A sentence encoder of the BERT family that runs in ONNX Runtime, without Keras."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any, Self

import numpy as np

from pu_keras.data.inputs.encoder_graph import Session
from pu_keras.data.inputs.text import bert_graph, bert_weights, tokens
from pu_keras.data.inputs.vector_cache import Batches, VectorCache, fingerprint
from pu_keras.utils import hub
from pu_keras.utils.limits import cores

TOKENS_AT_ONCE = 256
"""Short documents of one length share a batch up to this many tokens."""

DOCUMENTS_AT_ONCE, DOCUMENTS_SORTED = 16, 1024
"""A core takes the first number of documents at once, from the second, sorted by length."""

Documents = Sequence[str] | np.ndarray


@dataclass(frozen=True, eq=False)
class Bert:
    """Gives one vector for each document, which doesn't depend on the other documents.

    Attributes:
        weights: See `bert_weights`.
        vocabulary: The bytes of a WordPiece vocabulary, or of a SentencePiece model.
        word_piece: The options of `tokens.word_piece`, or None for SentencePiece.
        length: How many tokens of a document are read.
        heads: The number of attention heads.
        pooling: How the tokens' vectors become one: "mean", "max" or "cls".
        normalize: Whether that vector is scaled to length 1.
        int8: Whether dense layers multiply integers, which is quicker and slightly less exact.
    """

    weights: bert_weights.Weights
    vocabulary: bytes
    word_piece: dict[str, bool] | None
    length: int
    heads: int
    pooling: str
    normalize: bool
    int8: bool = False

    @classmethod
    def from_folder(cls, folder: Path, int8: bool = False) -> Self:
        """Reads a model in the format of sentence-transformers, with keras-hub's defaults."""
        config = hub.settings(folder, "config.json")
        if config.get("model_type") != "bert":
            raise ValueError("it is not a BERT in the format of sentence-transformers")
        if (folder / "sentencepiece.bpe.model").is_file():
            vocabulary, word_piece = (folder / "sentencepiece.bpe.model").read_bytes(), None
        else:
            lines = (folder / "vocab.txt").read_bytes().splitlines()
            vocabulary = b"\n".join(line.rstrip() for line in lines)
            stated = hub.settings(folder, "tokenizer_config.json")
            lowercase, strip = stated["do_lower_case"], stated.get("strip_accents")
            strip = lowercase if strip is None else strip
            word_piece = {"lowercase": lowercase, "strip_accents": strip}
        pooling = hub.settings(folder, "1_Pooling/config.json")
        modes = {"cls": "pooling_mode_cls_token", "max": "pooling_mode_max_tokens"}
        modules = hub.settings(folder, "modules.json")
        return cls(
            bert_weights.from_safetensors(folder / "model.safetensors"),
            vocabulary,
            word_piece,
            hub.settings(folder, "sentence_bert_config.json").get("max_seq_length", 256),
            config["num_attention_heads"],
            next((mode for mode, key in modes.items() if pooling.get(key)), "mean"),
            not modules or any("Normalize" in module["type"] for module in modules),
            int8,
        )

    @classmethod
    def from_keras(cls, embedder: Any, int8: bool = False) -> Self | None:
        """The same encoder as a `keras_hub.models.TextEmbedder`, or None if that is no BERT."""
        tokenizer = embedder.preprocessor.tokenizer
        kinds = type(embedder).__name__, type(tokenizer).__name__
        if kinds == ("BertTextEmbedder", "XLMRobertaTokenizer"):
            vocabulary, word_piece = tokenizer.proto, None
        elif kinds == ("BertTextEmbedder", "BertTokenizer") and _splits_as_usual(tokenizer):
            vocabulary = "\n".join(tokenizer.get_vocabulary()).encode()
            word_piece = {name: getattr(tokenizer, name) for name in ("lowercase", "strip_accents")}
        else:
            return None
        return cls(
            bert_weights.from_keras(embedder.backbone),
            vocabulary,
            word_piece,
            embedder.preprocessor.sequence_length,
            embedder.backbone.num_heads,
            embedder.pooling_mode,
            embedder.normalize,
            int8,
        )

    def to_stored(self) -> dict[str, Any]:
        """Arrays and JSON values by their names, from which `from_stored` makes it in float32."""
        vocabulary = np.frombuffer(self.vocabulary, np.uint8)
        return {"settings": self._settings, "vocabulary": vocabulary, **self.weights}

    @classmethod
    def from_stored(cls, settings: dict[str, Any], vocabulary: np.ndarray, **weights: Any) -> Self:
        return cls(weights, vocabulary.tobytes(), **settings)

    @property
    def width(self) -> int:
        return len(self.weights["embeddings.LayerNorm.bias"])

    @cached_property
    def tokenize(self) -> tokens.Tokenizer:
        if self.word_piece is None:
            return tokens.sentence_piece(self.vocabulary, self.length)
        return tokens.word_piece(self.vocabulary, self.length, **self.word_piece)

    def __call__(self, documents: Documents) -> np.ndarray:
        """The vectors. Documents that have the same tokens are computed once."""
        ids = [tuple(self.tokenize(document)) for document in documents]
        positions = {each: position for position, each in enumerate(dict.fromkeys(ids))}
        return self._vectors([*positions])[[positions[each] for each in ids]]

    def cached(
        self,
        documents: Documents,
        stopped: Callable[[], bool] = lambda: False,
        advance: Callable[[int], object] = lambda count: None,
    ) -> np.ndarray | None:
        """The vectors, each of which is computed once and kept on disk.

        Args:
            documents: The strings.
            stopped: Is asked before each batch of new documents. If it is true, the result is None.
            advance: Is told how many more documents are done.
        """

        def compute(missing: list[int]) -> Batches:
            for index, ids in self._batches(documents, missing):
                if stopped():
                    return
                yield index, self._vectors(ids)

        texts = (document.encode(errors="replace") for document in documents)
        with closing(VectorCache(self._fingerprint, self.width)) as cache:
            return cache.vectors(texts, lambda new: () if stopped() else compute(new), advance)

    def _batches(
        self, documents: Documents, positions: list[int]
    ) -> Iterator[tuple[list[int], list[list[int]]]]:
        """The positions and the token ids of a few documents of similar length at a time."""
        size = DOCUMENTS_AT_ONCE * cores()
        for first in range(0, len(positions), DOCUMENTS_SORTED):
            some = positions[first : first + DOCUMENTS_SORTED]
            ids = {i: self.tokenize(documents[i]) for i in some}
            order = sorted(ids, key=lambda i: len(ids[i]))
            for start in range(0, len(order), size):
                index = order[start : start + size]
                yield index, [ids[i] for i in index]

    def _vectors(self, ids: Sequence[Sequence[int]]) -> np.ndarray:
        """Only documents with equally many tokens run together, so that nothing is padded."""
        batches = []
        order = sorted(range(len(ids)), key=lambda i: -len(ids[i]))
        for length, members in groupby((ids[i] for i in order), len):
            same, size = np.array([*members]), max(1, TOKENS_AT_ONCE // length)
            batches += np.split(same, range(size, len(same), size))
        result = np.empty((len(ids), self.width), np.float32)
        if batches:
            result[order] = self._session(batches, self._embedded)
        if self.normalize:
            result /= np.maximum(np.linalg.norm(result, axis=1, keepdims=True), 1e-12)
        return result

    def _embedded(self, ids: np.ndarray) -> np.ndarray:
        """The network's input. The tables stay outside the session, which would copy them."""
        words, places, segments = (
            self.weights[f"embeddings.{name}_embeddings.weight"]
            for name in ("word", "position", "token_type")
        )
        return words[ids] + places[: ids.shape[1]] + segments[0]

    @cached_property
    def _session(self) -> Session:
        return bert_graph.session(self.weights, self.heads, self.pooling, self.int8)

    @property
    def _settings(self) -> dict[str, Any]:
        names = ("word_piece", "length", "heads", "pooling", "normalize")
        return {name: getattr(self, name) for name in names}

    @cached_property
    def _fingerprint(self) -> bytes:
        weights = [self.weights[name] for name in sorted(self.weights)]
        vocabulary = np.frombuffer(self.vocabulary, np.uint8)
        settings = "int8" if self.int8 else "float32", tuple(self._settings.values())
        return fingerprint(settings, [vocabulary, *weights])


def _splits_as_usual(tokenizer: Any) -> bool:
    """Whether keras-hub's WordPiece tokenizer has the options that `tokens.word_piece` assumes."""
    splits = tokenizer.split and tokenizer.split_on_cjk and not tokenizer.special_tokens_in_strings
    return splits and (tokenizer.suffix_indicator, tokenizer.oov_token) == ("##", "[UNK]")
