"""BERT (Devlin et al. 2019) with pooling, for ONNX Runtime."""

from pu_keras.data.inputs.encoder_graph import Dense, EncoderGraph, Session
from pu_keras.data.inputs.text.bert_weights import Weights, layer_count

_EPSILON = 1e-12


def session(weights: Weights, heads: int, pooling: str, int8: bool) -> Session:
    """From summed embeddings of shape (documents, tokens, width) to a vector for each document.

    It has no mask, so the documents of a batch must have equally many tokens.
    """
    graph = EncoderGraph(int8)

    def normalized(x: str, name: str) -> str:
        scale, offset = weights[f"{name}.LayerNorm.weight"], weights[f"{name}.LayerNorm.bias"]
        return graph("LayerNormalization", x, scale, offset, epsilon=_EPSILON)

    def dense(name: str) -> Dense:
        return weights[f"{name}.weight"].T, weights[f"{name}.bias"]

    def residual(x: str, branch: str, name: str) -> str:
        kernel, bias = dense(f"{name}.dense")
        return normalized(
            graph("Add", x, graph("Add", *graph.products(branch, kernel), bias)), name
        )

    x = graph.input("x", ["tokens", len(weights["embeddings.LayerNorm.bias"])], "float32")
    x = normalized(x, "embeddings")
    for number in range(layer_count(weights)):
        layer = f"encoder.layer.{number}"
        query, key, value = (
            dense(f"{layer}.attention.self.{n}") for n in ("query", "key", "value")
        )
        x = residual(x, graph.attention(x, query, key, value, heads), f"{layer}.attention.output")
        kernel, bias = dense(f"{layer}.intermediate.dense")
        # keras-hub approximates GELU by tanh, as this does.
        hidden = graph.fused("FastGelu", *graph.products(x, kernel), bias)
        x = residual(x, hidden, f"{layer}.output")
    if pooling == "cls":
        return graph.session(graph.columns(x, 0))
    reduction = {"mean": "ReduceMean", "max": "ReduceMax"}[pooling]
    return graph.session(graph(reduction, x, [1], keepdims=0))
