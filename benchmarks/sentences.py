"""Documents a second through the sentence encoder, beside onnxruntime on the same model.

    python benchmarks/sentences.py DATA [--documents 128]

Both get the same documents in batches of 16, sorted by length. pu-keras starts from raw strings, as
`predict` and a SavedModel do. onnxruntime starts from token ids, so its time leaves out tokenizing.
They take turns three times, and the quickest turn of each counts.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import tensorflow as tf
from huggingface_hub import hf_hub_download

from pu_keras.data.inputs.text.choice import DEFAULT
from pu_keras.data.inputs.text.sentences import BATCH, SentenceVectors

SETS = {"sms_spam": "text", "clothing_reviews": "review_text", "review_depression": "abstract"}


def with_onnx(
    session: onnxruntime.InferenceSession, ids: np.ndarray, lengths: np.ndarray
) -> np.ndarray:
    vectors, order = np.empty((len(ids), 384), np.float32), np.argsort(lengths)
    for start in range(0, len(order), BATCH):
        index = order[start : start + BATCH]
        batch = ids[index, : lengths[index].max()].astype(np.int64)
        mask = (batch != 0).astype(np.int64)
        feeds = {"input_ids": batch, "attention_mask": mask, "token_type_ids": 0 * mask}
        total = (session.run(None, feeds)[0] * mask[..., None]).sum(axis=1)
        vectors[index] = total / np.linalg.norm(total, axis=1, keepdims=True)
    return vectors


def timed(function: Callable[..., np.ndarray], *arguments: object) -> tuple[np.ndarray, float]:
    start = time.perf_counter()
    return np.asarray(function(*arguments)), time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--documents", type=int, default=128)
    arguments = parser.parse_args()
    layer = SentenceVectors.from_preset(DEFAULT)
    ours = tf.function(layer, [tf.TensorSpec([None], "string")], autograph=False)
    onnx_file = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    session = onnxruntime.InferenceSession(onnx_file)
    for name, column in SETS.items():
        texts = pd.read_csv(arguments.data / "text" / f"{name}.csv.gz")[column].dropna().unique()
        documents = tf.constant(list(texts[: arguments.documents]))
        tokens, lengths = layer.tokens(documents)
        ids, lengths = tokens["token_ids"].numpy(), lengths.numpy()
        ours(documents[:2]), with_onnx(session, ids[:2], lengths[:2])  # both warm up
        seconds = their_seconds = np.inf
        for _ in range(3):
            found, own = timed(ours, documents)
            expected, theirs = timed(with_onnx, session, ids, lengths)
            seconds, their_seconds = min(seconds, own), min(their_seconds, theirs)
        print(
            f"{name}, {lengths.mean():.0f} tokens: pu-keras {len(ids) / seconds:.0f} documents/s, "
            f"onnxruntime {len(ids) / their_seconds:.0f}, {seconds / their_seconds:.2f}× the time; "
            f"largest difference {np.abs(found - expected).max():.1g}",
            flush=True,
        )


if __name__ == "__main__":
    main()
