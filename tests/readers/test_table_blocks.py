"""The quick way through text files gives what the careful way gives."""

import random

import numpy as np
import polars as pl
import pytest

from pu_keras.errors import PUError
from pu_keras.inputs.spec import Column
from pu_keras.inputs.table import cells
from pu_keras.inputs.table.formats import blocks, store
from pu_keras.inputs.table.options import TableOptions
from pu_keras.inputs.table.prediction import iter_table
from pu_keras.inputs.table.sources import open_table
from pu_keras.inputs.table.training import read_training_table
from pu_keras.inputs.table.values import numbers

PLAIN = ["a", "b c", "", "Köln", "NA", "#", "x "]
QUOTED = ['"a"', '""', '"a,b;c"', '"say ""hi"""', '"two\nlines"', '"a\r\n\nb, c"', '" a"', '""""']
ODD_CELLS = [" a", ' "a"', '5" nail', '"a"b', '"open', "a\rb", "\ufeffa", "\0"]
ODD_LINES = [
    "",
    "  ",
    ",,",
    ",",
    "n,word,note",
    "1,a",
    "1,a,b,c",
    "1,a,b,",
    '1,a,"x\n2,b,c\n3,a,y"',
]
TAILS = ["", "\n", "\n,,\n,,\n", "\n5,Total,\n" + ",,\n" * 300, "\n\nMade by the sales team"]


def random_text(seed):
    draw = random.Random(seed)
    words = PLAIN + QUOTED * draw.randrange(2)
    lines = [f"{i},{draw.choice(words)},{draw.choice(words)}" for i in range(700)]
    for _ in range(draw.randrange(3)):
        odd = draw.choice([*ODD_LINES, *(f"7,{cell},a" for cell in ODD_CELLS)])
        lines[draw.randrange(len(lines))] = odd
    end = draw.choice(["\n", "\r\n"])
    return end.join(["n,word,note", *lines]) + draw.choice(TAILS)


def outcome(path, capsys):
    try:
        chunks = list(open_table(path, TableOptions(separator=","), ["n", "word"]).chunks())
    except PUError as error:
        capsys.readouterr()
        return str(error)
    rows = [
        row
        for c in chunks
        for row in zip(c.lines, *map(cells.original_text, c.columns), strict=True)
    ]
    return rows, capsys.readouterr().err


@pytest.mark.parametrize("seed", range(60))
def test_blocks_agree_with_the_careful_reader(seed, save, monkeypatch, capsys):
    path = save(random_text(seed))
    monkeypatch.setattr("pu_keras.inputs.table.formats.lines._READ", 1000)
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 5000)
    quick = outcome(path, capsys)
    monkeypatch.setattr(blocks.BlockParser, "parse", lambda *_: None)
    assert quick == outcome(path, capsys)


@pytest.mark.parametrize("cell", ["a", " a", *QUOTED[:5]])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_usual_files_take_the_quick_way(cell, end, save):
    path = save(end.join(["n,word,y", *(f"{i},{cell},1" for i in range(1000))]))
    first = next(open_table(path, TableOptions(), []).chunks())
    assert isinstance(first.columns[2].dtype, pl.Categorical)
    assert len(first.lines) >= 790


@pytest.mark.parametrize("few", [0, 10**6])
def test_few_cells_and_many_read_alike(few, decode, monkeypatch):
    monkeypatch.setattr(cells, "FEW_CELLS", few)
    monkeypatch.setattr(numbers, "FEW_CELLS", few)
    grouped = pl.DataFrame({"x": ["1.234", "-12.345", "+123.450", "0.123", "1.5", "2,5"]})
    (rows,) = iter_table(grouped, [Column("x", "number")], TableOptions(decimal=","))
    assert rows.rows[:, 0].tolist() == [1234, -12345, 123450, 0.123, 1.5, 2.5]
    frame = pl.DataFrame(
        {
            "x": [" 1.5", "$2,000.25", None, "n/a", "1.234", "1e3"],
            "day": ["1970-01-02", "13/01/1970", "-", "1970-01-01T12:00Z", None, "1970-01-02"],
            "c": ["A", "a\xa0", None, "03", "b", "?"],
            "y": [1, 0, 0, 0, 0, 1],
        }
    )
    assert decode(read_training_table(frame, label="y")) == {
        "x": [1.5, 2000.25, None, None, 1.234, 1000],
        "day": [1, 12, None, 0.5, None, 1],
        "c": ["a", "a", "", "3", "b", ""],
    }


def test_rows_past_the_memory_limit_come_back_from_disk(save, decode, monkeypatch):
    monkeypatch.setattr(store, "MEMORY_LIMIT", 3000)
    monkeypatch.setattr("pu_keras.inputs.table.formats.lines._READ", 1000)
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 4000)
    path = save("x,c,y\n" + "".join(f"{i}.5,{'abc'[i % 3]},{i % 2}\n" for i in range(3000)))
    found = decode(read_training_table(path, label="y"))
    assert found == {"x": [i + 0.5 for i in range(3000)], "c": list("abc") * 1000}


def test_new_rows_come_before_the_end_of_the_file_is_read(save, monkeypatch):
    monkeypatch.setattr("pu_keras.inputs.table.formats.lines._READ", 1000)
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 4000)
    path = save("x,c\n" + "0.5,a\n1.234,b\n" * 2000 + "1,2,3\n")
    chunks = iter_table(path, [Column("x", "number")])
    np.testing.assert_array_equal(next(chunks).rows[:2, 0], [0.5, 1.234])
    with pytest.raises(PUError, match="line 4002 has 3 cells"):
        list(chunks)
