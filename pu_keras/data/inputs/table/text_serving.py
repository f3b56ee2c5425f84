"""How exports and the server take a table that has text columns."""

from typing import Any

import numpy as np

from pu_keras.data.inputs.raw import INPUT, Raw
from pu_keras.data.inputs.serving import SIGNATURE, Edge, Feeds, raw_feeds
from pu_keras.data.inputs.table import requests
from pu_keras.data.inputs.table.serving import TableServing, as_cells, tensor_names
from pu_keras.data.inputs.table.text import TextTableSpec
from pu_keras.data.inputs.text.documents import TEXT, as_documents
from pu_keras.data.inputs.text.serving import synthetic_documents


class TextTableServing(TableServing):
    """The tensors of the text columns come after the others, and hold raw strings."""

    spec: TextTableSpec

    def to_raw(self, signature: str, *tensors: Any) -> Raw:
        from pu_keras.data.inputs.table.graph import to_texts

        count = len(self.spec.columns)
        others = {INPUT: super().to_raw(signature, *tensors[:count])} if count else {}
        return others | {TEXT: to_texts(self.spec.texts, tensors[count:])}

    def _edge(self, model: Any) -> Edge:
        from pu_keras.data.inputs.text.graph import after_ngrams

        return after_ngrams(self.spec, model)

    def requests(self, rows: Raw) -> Feeds:
        columns, values = self.spec.features(rows)
        sent = [*map(as_cells, columns, values.T), *raw_feeds(rows)[SIGNATURE][TEXT].T]
        return {SIGNATURE: dict(zip(tensor_names(self.spec), sent, strict=True))}

    def synthetic_rows(self, count: int) -> Raw:
        texts = synthetic_documents(count * len(self.spec.texts)).reshape(count, -1)
        return self.spec.with_features({TEXT: texts}, super().synthetic_rows(count))

    def read(self, values: dict[str, list[Any]]) -> Raw:
        names, texts = self.details()["tensors"], []
        for column in self.spec.texts:
            found = requests.documents(column, values[names[column.name]])
            texts.append(as_documents(column.name, found))
        others = {INPUT: super().read(values)} if self.spec.columns else {}
        return others | {TEXT: np.stack(texts, axis=1)}
