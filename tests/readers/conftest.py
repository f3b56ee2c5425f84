import numpy as np
import pytest


@pytest.fixture
def save(tmp_path):
    def save(content, name="table.csv", encoding="utf-8"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return save


@pytest.fixture
def decode():
    """Chunks of table rows as {column: values}, with categories as text and None for NaN."""

    def decode(*chunks):
        result = {}
        for inputs in chunks:
            rows = inputs.rows[np.arange(len(inputs.rows))]
            for column, values in zip(inputs.spec.columns, rows.T.tolist(), strict=True):
                if column.kind == "category":
                    values = [inputs.levels[column.name][int(value)] for value in values]
                values = [None if value != value else value for value in values]
                result.setdefault(column.name.lower(), []).extend(values)
        return result

    return decode
