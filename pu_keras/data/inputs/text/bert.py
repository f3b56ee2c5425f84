"""A sentence encoder of the BERT family that runs in ONNX Runtime, without Keras."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any, Self

import numpy as np

from pu_keras.data.inputs.text import bert_graph, bert_weights, tokens
from pu_keras.data.inputs.vector_cache import Batches, VectorCache, fingerprint
from pu_keras.utils import hub
from pu_keras.utils.limits import cores

TOKENS_AT_ONCE = 256
"""Short documents of one length share a call up to this many tokens."""

DOCUMENTS_AT_ONCE, DOCUMENTS_SORTED = 16, 1024
"""A core takes the first number of documents at once, from the second, sorted by length."""

_POOLINGS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "mean": lambda x: x.mean(axis=1),
    "max": lambda x: x.max(axis=1),
    "cls": lambda x: x[:, 0],
}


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
    """

    weights: bert_weights.Weights
    vocabulary: bytes
    word_piece: dict[str, bool] | None
    length: int
    heads: int
    pooling: str
    normalize: bool

    @classmethod
    def from_folder(cls, folder: Path) -> Self:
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
        )

    @property
    def width(self) -> int:
        return len(self.weights["embeddings.LayerNorm.bias"])

    @cached_property
    def tokenize(self) -> tokens.Tokenizer:
        if self.word_piece is None:
            return tokens.sentence_piece(self.vocabulary, self.length)
        return tokens.word_piece(self.vocabulary, self.length, **self.word_piece)

    def __call__(self, documents: Sequence[str] | np.ndarray, int8: bool = False) -> np.ndarray:
        """The vectors. Those in int8 take about half the time, and differ slightly."""
        positions = {document: i for i, document in enumerate(dict.fromkeys(documents))}
        return self._vectors([*map(self.tokenize, positions)], int8)[
            [positions[document] for document in documents]
        ]

    def cached(
        self,
        documents: Sequence[str] | np.ndarray,
        stopped: Callable[[], bool] = lambda: False,
        advance: Callable[[int], object] = lambda count: None,
    ) -> np.ndarray | None:
        """The vectors in int8, each of which is computed once and kept on disk.

        Args:
            documents: The strings.
            stopped: Is asked before each batch of new documents. If it is true, the result is None.
            advance: Is told how many more documents are done.
        """

        def compute(missing: list[int]) -> Batches:
            for index, ids in self._batches(documents, missing):
                if stopped():
                    return
                yield index, self._vectors(ids, int8=True)

        texts = (document.encode(errors="replace") for document in documents)
        with closing(VectorCache(self._fingerprint, self.width)) as cache:
            return cache.vectors(texts, lambda new: () if stopped() else compute(new), advance)

    def _batches(
        self, documents: Sequence[str] | np.ndarray, positions: list[int]
    ) -> Iterator[tuple[list[int], list[list[int]]]]:
        """The positions and the token ids of a few documents of similar length at a time."""
        size = DOCUMENTS_AT_ONCE * cores()
        for first in range(0, len(positions), DOCUMENTS_SORTED):
            ids = {i: self.tokenize(documents[i]) for i in positions[first:][:DOCUMENTS_SORTED]}
            order = sorted(ids, key=lambda i: len(ids[i]))
            for start in range(0, len(order), size):
                index = order[start : start + size]
                yield index, [ids[i] for i in index]

    def _vectors(self, ids: list[list[int]], int8: bool) -> np.ndarray:
        """Only documents with equally many tokens run together, so that nothing is padded."""
        session = self._int8_session if int8 else self._float32_session
        words, places, segments = (
            self.weights[f"embeddings.{name}_embeddings.weight"]
            for name in ("word", "position", "token_type")
        )
        groups = []
        order = sorted(range(len(ids)), key=lambda i: -len(ids[i]))
        for length, members in groupby(order, lambda i: len(ids[i])):
            same, size = list(members), max(1, TOKENS_AT_ONCE // length)
            groups += [same[start : start + size] for start in range(0, len(same), size)]
        result = np.empty((len(ids), self.width), np.float32)

        def run(group: list[int]) -> None:
            x = words[np.array([ids[i] for i in group])]
            (y,) = session.run(None, {"x": x + places[: x.shape[1]] + segments[0]})
            result[group] = _POOLINGS[self.pooling](y)

        with ThreadPoolExecutor(cores()) as pool:
            list(pool.map(run, groups))
        if self.normalize:
            result /= np.maximum(np.linalg.norm(result, axis=1, keepdims=True), 1e-12)
        return result

    @cached_property
    def _float32_session(self) -> Any:
        return bert_graph.session(self.weights, self.heads, int8=False)

    @cached_property
    def _int8_session(self) -> Any:
        return bert_graph.session(self.weights, self.heads, int8=True)

    @cached_property
    def _fingerprint(self) -> bytes:
        settings = self.word_piece, self.length, self.heads, self.pooling, self.normalize
        weights = [self.weights[name] for name in sorted(self.weights)]
        return fingerprint(("int8", settings), [np.frombuffer(self.vocabulary, np.uint8), *weights])
