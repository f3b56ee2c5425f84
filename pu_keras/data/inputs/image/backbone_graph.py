"""A frozen image backbone for ONNX Runtime: DINOv2 (Oquab et al. 2024), or a plain ResNet."""

from collections.abc import Callable
from functools import cache
from typing import Any

import keras
import numpy as np
from keras import layers

from pu_keras.data.inputs.encoder_graph import Dense, EncoderGraph, Session
from pu_keras.networks.pretrained import input_side
from pu_keras.utils.internals import node_behind

_TRANSFORMER_PIXELS, _CONVNET_PIXELS = 40_000, 150_000
"""The pixels of a batch. Larger batches are slower, as they no longer fit a core's cache."""


def network(embedder: keras.Model, int8: bool) -> Callable[[np.ndarray], np.ndarray] | None:
    """What `pretrained.embedder` gives, from uint8 images. It is None for other architectures."""
    backbone = next((each for each in embedder.layers if isinstance(each, keras.Model)), None)
    if _is_plain_dinov2(backbone):
        pooled, pixels = _dinov2, _TRANSFORMER_PIXELS
    elif _is_plain_resnet(backbone):
        pooled, pixels = _resnet, _CONVNET_PIXELS
    else:
        return None
    size = max(1, pixels // input_side(embedder) ** 2)

    @cache
    def session() -> Session:
        graph = EncoderGraph(int8)
        return graph.session(pooled(graph, _preprocessed(graph, embedder), backbone))

    return lambda images: session()(np.split(images, range(size, len(images), size)))


def _preprocessed(graph: EncoderGraph, embedder: keras.Model) -> str:
    """The input after `BackboneInput`, with the channels first."""
    layer, shape = embedder.layers[1], embedder.input.shape[1:]
    x = graph("Transpose", graph.floats(graph.input("x", shape, "uint8")), perm=[0, 3, 1, 2])
    if shape[:2] != (layer.side, layer.side):
        rows, columns = map(layer.resizer, shape[:2])
        x = graph("MatMul", rows.T, graph("MatMul", x, columns))
    mean, deviation = 255 * np.array([layer.mean, layer.deviation], np.float32)[..., None, None]
    return graph("Div", graph("Sub", x, mean), deviation)


def _is_plain_dinov2(backbone: Any) -> bool:
    is_dinov2 = type(backbone).__name__ == "DINOV2Backbone"
    return is_dinov2 and not (backbone.use_swiglu_ffn or backbone.num_register_tokens)


def _dinov2(graph: EncoderGraph, x: str, backbone: Any) -> str:
    """The class token, and beside it the mean of the patches."""
    embeddings, width = backbone.embeddings, backbone.hidden_dim
    x = graph.shaped(_convolved(graph, x, embeddings.patch_embeddings.projection), [width, -1])
    x = graph("Pad", graph("Transpose", x, perm=[0, 2, 1]), [0, 1, 0, 0, 0, 0])
    offsets = np.array(embeddings.interpolated_position_embeddings.numpy())
    offsets[:, :1] += embeddings.cls_token.numpy()
    x = graph("Add", x, offsets)

    def normalized(x: str, layer: Any) -> str:
        return graph("LayerNormalization", x, *layer.get_weights(), epsilon=layer.epsilon)

    def residual(x: str, branch: str, layer: Any, scaling: Any) -> str:
        (kernel, bias), (scale,) = _dense(layer, outputs=width), scaling.get_weights()
        return graph("Add", x, graph("Add", *graph.products(branch, kernel * scale), bias * scale))

    for block in backbone.encoder.layers:
        attention = block.attention.attention
        parts = attention.query_dense, attention.key_dense, attention.value_dense
        query, key, value = (_dense(part, outputs=width) for part in parts)
        attended = graph.attention(normalized(x, block.norm1), query, key, value, block.num_heads)
        x = residual(x, attended, attention.output_dense, block.layer_scale1)
        kernel, bias = block.mlp.fc1.get_weights()
        hidden = graph.fused("BiasGelu", *graph.products(normalized(x, block.norm2), kernel), bias)
        x = residual(x, hidden, block.mlp.fc2, block.layer_scale2)
    x = normalized(x, backbone.layernorm)
    patches = graph.columns(x, range(1, offsets.shape[1]))
    return graph.beside([graph.columns(x, 0), graph("ReduceMean", patches, [1], keepdims=0)])


def _dense(layer: Any, outputs: int) -> Dense:
    """The layer's weights, without any axis of attention heads."""
    kernel, bias = layer.get_weights()
    return kernel.reshape(-1, outputs), bias.ravel()


def _is_plain_resnet(backbone: Any) -> bool:
    """Whether it is a ResNet of only those layers that `_resnet` knows."""
    known = layers.InputLayer | layers.ZeroPadding2D | layers.BatchNormalization | layers.Add
    return type(backbone).__name__ == "ResNetBackbone" and all(
        isinstance(layer, known | layers.Conv2D | layers.MaxPooling2D)
        or (isinstance(layer, layers.Activation) and layer.activation is keras.activations.relu)
        for layer in backbone.layers
    )


def _resnet(graph: EncoderGraph, x: str, backbone: Any) -> str:
    """The mean of the last feature map."""
    results = {}
    for layer in backbone.layers:
        if isinstance(layer, layers.InputLayer):
            results[layer.name] = x
            continue
        given = [results[node_behind(each)[0].name] for each in keras.tree.flatten(layer.input)]
        if isinstance(layer, layers.Conv2D):
            x = _convolved(graph, given[0], layer)
        elif isinstance(layer, layers.BatchNormalization):
            x = graph("BatchNormalization", *given, *layer.get_weights(), epsilon=layer.epsilon)
        elif isinstance(layer, layers.ZeroPadding2D):
            (top, bottom), (left, right) = layer.padding
            x = graph("Pad", *given, [0, 0, top, left, 0, 0, bottom, right])
        elif isinstance(layer, layers.MaxPooling2D):
            window, padding = _window(layer, layer.pool_size), node_behind(layer.input)[0]
            if isinstance(padding, layers.ZeroPadding2D):
                before = node_behind(padding.input)[0]
                # Zeros never win after a ReLU, so the pooling can pad, which saves a copy.
                if isinstance(before, layers.Activation):
                    given, window["pads"] = [results[before.name]], np.ravel(padding.padding, "F")
            x = graph("MaxPool", *given, **window)
        else:
            x = graph("Add" if isinstance(layer, layers.Add) else "Relu", *given)
        results[layer.name] = x
    return graph("Flatten", graph("GlobalAveragePool", x))


def _convolved(graph: EncoderGraph, x: str, layer: Any) -> str:
    kernel, *bias = layer.get_weights()
    window = _window(layer, layer.kernel_size)
    return graph("Conv", x, kernel.transpose(3, 2, 0, 1), *bias, **window)


def _window(layer: Any, size: tuple[int, int]) -> dict[str, Any]:
    """The attributes of a convolution or a pooling."""
    padding = {"auto_pad": "SAME_UPPER"} if layer.padding == "same" else {}
    return {"kernel_shape": size, "strides": layer.strides, **padding}
