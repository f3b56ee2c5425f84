"""Inputs for each CPU second through the frozen encoders, beside ONNX Runtime in float32.

    taskset -c 0 python benchmarks/encoder_speed.py DATA [text] [dinov2] [resnet]

The peer for text is the model's published ONNX file. For photos it is the same architecture,
exported from `transformers` with random weights. The peer runs on one thread, in the quickest of
several batch sizes, and starts from token ids or from resized pixels. Ours starts from strings or
uint8 images, and caches the text for training. All take turns, and the quickest turn counts.
"""

import argparse
import io
import os
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from huggingface_hub import hf_hub_download

from pu_keras.data.inputs.text import choice
from pu_keras.utils import hub, progress

TURNS = 3
TEXTS = {  # the column, and the number of documents
    "sms_spam": ("text", 256),
    "clothing_reviews": ("review_text", 96),
    "review_depression": ("abstract", 40),
}
PHOTOS = {  # the preset, and the number of images at each side
    "dinov2": ("hf://facebook/dinov2-small", {98: 64, 224: 12}),
    "resnet": ("hf://timm/resnet18.a1_in1k", {96: 192, 224: 36}),
}


def peer_session(model: str | bytes) -> Any:
    import onnxruntime  # after pu_keras, which turns its telemetry off

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model, options)


def compare(title: str, count: int, ours: dict[str, Callable], peers: list[Callable]) -> None:
    runs = [*ours.values(), *peers]
    seconds = np.full(len(runs), np.inf)
    for _ in range(TURNS):
        for i, run in enumerate(runs):
            with tempfile.TemporaryDirectory() as os.environ["PU_KERAS_CACHE"]:
                start = time.process_time()
                run()
                seconds[i] = min(seconds[i], time.process_time() - start)
    peer = seconds[len(ours) :].min()
    rates = [f"{n} {count / s:.1f} ({peer / s:.2f}×)" for n, s in zip(ours, seconds, strict=False)]
    print(f"{title}: peer {count / peer:.1f}, {', '.join(rates)}", flush=True)


def text(root: Path) -> None:
    from pu_keras.data.inputs.text.bert import Bert

    folder = hub.folder(choice.ENGLISH)
    training, scoring = Bert.from_folder(folder, int8=True), Bert.from_folder(folder)
    session = peer_session(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))

    def peer(ids: list[list[int]], size: int) -> None:
        for start in range(0, len(ids), size):
            rows = ids[start : start + size]
            batch = np.array([row + [0] * (len(rows[-1]) - len(row)) for row in rows])
            mask = np.sign(batch)
            feeds = {"input_ids": batch, "attention_mask": mask, "token_type_ids": 0 * mask}
            session.run(None, feeds)

    for name, (column, count) in TEXTS.items():
        texts = pd.read_csv(root / "text" / f"{name}.csv.gz")[column].dropna().unique()
        documents = list(texts[:count])
        ids = sorted(map(scoring.tokenize, documents), key=len)
        compare(
            f"{name}, {np.mean([*map(len, ids)]):.0f} tokens",
            count,
            {
                "training": partial(training.cached, documents),
                "scoring": partial(scoring, documents),
            },
            [partial(peer, ids, size) for size in (1, 16)],
        )


def exported_by_torch(name: str, side: int) -> bytes:
    import torch
    import transformers

    if "dinov2" in name:
        sizes = {"hidden_size": 384, "num_attention_heads": 6, "patch_size": 14}
        model = transformers.Dinov2Model(transformers.Dinov2Config(image_size=side, **sizes))
    else:
        sizes = {"depths": [2] * 4, "hidden_sizes": [64, 128, 256, 512], "layer_type": "basic"}
        model = transformers.ResNetModel(transformers.ResNetConfig(**sizes))
    file, example = io.BytesIO(), (torch.zeros(2, 3, side, side),)
    inputs = {"input_names": ["x"], "dynamic_axes": {"x": {0: "images"}}}
    torch.onnx.export(model.eval(), example, file, dynamo=False, **inputs)
    return file.getvalue()


def photos(name: str, counts: dict[int, int]) -> None:
    import keras

    from pu_keras.classifier.scorer import Scorer
    from pu_keras.data.inputs.encoding import scorer_of
    from pu_keras.data.inputs.image import backbone_graph, backbones
    from pu_keras.data.inputs.image.spec import ImageSpec
    from pu_keras.networks import pretrained

    def peer(session: Any, pixels: np.ndarray, size: int) -> None:
        for start in range(0, len(pixels), size):
            session.run(None, {"x": pixels[start : start + size]})

    random = np.random.default_rng(0)
    for side, count in counts.items():
        images = random.integers(0, 256, (count, side, side, 3), np.uint8)
        spec = ImageSpec(images.shape[1:])
        embedder = pretrained.embedder(name, spec.shape, side)
        training = backbone_graph.network(embedder, name in backbones.IN_INT8)
        layers = keras.layers.Rescaling(1 / 255), embedder, keras.layers.Dense(1)
        with tempfile.TemporaryDirectory() as folder:
            Scorer(scorer_of(spec, *layers), spec, images[:1]).write(Path(folder))
            scoring = Scorer.read(Path(folder), spec, None, None)
        session = peer_session(exported_by_torch(name, side))
        pixels = random.normal(size=(count, 3, side, side)).astype(np.float32)
        compare(
            f"{name}, {side} pixels",
            count,
            {"training": partial(training, images), "scoring": partial(scoring, images)},
            [partial(peer, session, pixels, size) for size in ((4, 16) if side < 200 else (1, 4))],
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("kinds", nargs="*", default=["text", "dinov2", "resnet"])
    arguments = parser.parse_args()
    with progress.verbosity(False):
        for kind in arguments.kinds:
            if kind == "text":
                text(arguments.data)
            else:
                photos(*PHOTOS[kind])


if __name__ == "__main__":
    main()
