"""A row is set aside for its shape and never for its words, and a format is told by content."""

import re
import zipfile

import openpyxl
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from reading import new_rows, training_rows

import pu_keras as pu
from pu_keras.data.inputs.column import Column
from pu_keras.data.tables.verbatim import read_verbatim
from pu_keras.utils.errors import PUError

HEADER = "id,supplier,litres,price\n"
ROWS = [f"C{i},{['Shell', 'Esso'][i % 2]},{30 + i % 7}.5,1.{50 + i}\n" for i in range(12)]
BODY = "".join(ROWS)
LITRES = [Column("litres", "number"), Column("price", "number")]
WORDS = ["Total", "Sum", "Gesamt", "Note: late", "Source: depot", "Exported by hand", "(3 rows)"]


def ids(path):
    return read_verbatim(path).column("id")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(WORDS), st.sampled_from([0, 1]), st.sampled_from([0, 5, 11]))
def test_no_word_drops_a_row_that_fits(save, word, column, row):
    rows = [line.split(",") for line in ROWS]
    rows[row][column] = word
    assert ids(save(HEADER + "".join(map(",".join, rows)))) == [cells[0] for cells in rows]


@pytest.mark.parametrize("places", [{0}, {3}, {3, 7}])
@pytest.mark.parametrize("first", [("0.5", "1.5"), ("red", "blue")])
def test_a_value_that_is_given_as_the_labels_name_makes_no_row_the_header(save, first, places):
    rows = [f"{first[i % 2]},{'fraud' if i in places else 'open'}\n" for i in range(12)]
    with pytest.raises(PUError, match="has no column 'fraud'"):
        pu.PUData.from_table(save("x,status\n" + "".join(rows)), label="fraud")


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("colour,spam", "{colour},{label}"),
        ("Mail,March\nsize,spam", "{number}.5,{label}"),
        ("0,1,2,3,4,spam", "0,{number}.5,0,1,0,{label}"),
        ("0,1,spam", "{number},{number}.5,{label}"),
        (",0,1,spam", "{number},{number}.5,1.{number},{label}"),
        ("Mail export, March\n0,1,spam", "{number},{number}.5,{label}"),
        ("Spam\nsize,colour,spam", "{number}.5,{colour},{label}"),
        ("spam,text", "{label},the {colour} one is number {number}"),
    ],
)
def test_a_label_column_may_be_named_like_one_of_its_values(save, header, row):
    cells = [("red", "spam"), ("blue", "ham"), ("green", "ham")] * 4
    rows = [row.format(colour=c, label=v, number=i) for i, (c, v) in enumerate(cells)]
    path = save("\n".join([header, *rows]))
    data = pu.PUData.from_table(path, label="spam", positive_value="spam")
    assert (data.n_positive, data.n_unlabeled) == (4, 8)


@pytest.mark.parametrize("row", ["{colour},big,{label}", "this one is {colour} {i},x{i},{label}"])
def test_a_first_row_that_holds_the_labels_name_stays_data_and_the_advice_works(save, row):
    cells = zip(["red", "blue"] * 15, ["spam", "ham", "ham"] * 10, strict=True)
    path = save("\n".join(row.format(colour=c, label=v, i=i) for i, (c, v) in enumerate(cells)))
    with pytest.raises(PUError, match=r"a value in the column 'column_3'.*--positive-value"):
        pu.PUData.from_table(path, label="spam", positive_value="spam")
    data = pu.PUData.from_table(path, label="column_3", positive_value="spam")
    assert (data.n_positive, data.n_unlabeled) == (10, 20)


def test_a_row_that_equals_the_header_is_data_if_other_rows_have_each_of_its_cells(save):
    rows = ["0,1,spam", "0,0,ham", "1,1,spam", "1,0,ham"] * 5
    data = pu.PUData.from_table(
        save("\n".join(["0,1,spam", *rows])), label="spam", positive_value="spam"
    )
    assert (data.n_positive, data.n_unlabeled) == (10, 10)


def test_a_message_names_the_first_repeated_header(save, capsys):
    assert len(ids(save((HEADER + BODY) * 3))) == 36
    assert re.findall(r"line (\d+) repeats the header", capsys.readouterr().err) == ["14"]


@pytest.mark.parametrize("last", ["Note: the plot was flooded,", "Source: the field book,"])
def test_a_last_document_is_no_note(last, save):
    path = save("text,known\n" + "wheat and rain,1\nsoil and seed,\n" * 5 + last)
    assert read_verbatim(path).column("text")[10:] == [last[:-1]]


@pytest.mark.parametrize(
    "footer",
    [
        "Total,,397,18.66",
        "Alle Lieferungen,Alle,397.0,18.66",
        "12,,397,1.555",
        "Exported from the depot,,,",
        "(12 rows)",
        "Итого,,397,\n\nMade by the sales team",
    ],
)
def test_sums_and_notes_are_set_aside_in_any_words(footer, save, capsys):
    assert len(ids(save(HEADER + BODY + footer))) == 12
    assert re.search(r"skipped line 14 .* below the data", capsys.readouterr().err)


@pytest.mark.parametrize("rows", ["a,1\nb,2\nc,3", "a,5\nb,5", "a,0\nb,0\nc,0", "a,1\nb,9\nc,"])
def test_a_few_numbers_add_up_by_chance(rows, save):
    assert len(ids(save("id,n\n" + rows))) == rows.count("\n") + 1


@pytest.mark.parametrize("place", [0, 5])
def test_words_among_numbers_get_one_answer_in_any_row(place, save):
    rows = [*ROWS[:place], "X1,Avia,pending,withheld\n", *ROWS[place:]]
    path = save(HEADER + "".join(rows))
    with pytest.raises(PUError, match=rf"(?s)line {place + 2}.*'pending'.*'withheld'.*--missing-v"):
        list(new_rows(path, LITRES))
    (found,) = new_rows(path, LITRES, missing_value=["pending", "withheld"])
    assert (found.rows != found.rows).all(axis=1).tolist() == [i == place for i in range(13)]


@pytest.mark.parametrize("units", [",,l,EUR", "-,-,[l],(EUR)"])
def test_units_are_narrower_than_the_table(units, save):
    assert len(ids(save(f"{HEADER}{units}\n{BODY}"))) == 12


@pytest.mark.parametrize("name", ["PAR1", "PK", "FEA1", "ARROW1"])
@pytest.mark.parametrize("file", ["t.csv", "t.xlsx", "t.parquet", "t.json"])
def test_text_is_text_under_any_name(name, file, save):
    assert read_verbatim(save(HEADER.replace("id", name) + BODY, file)).table.names[0] == name


@pytest.mark.parametrize("upper", [",before,,after,,", "id,before,before,after,after,y"])
def test_a_header_of_two_rows(upper, save):
    lower = ",litres,price,litres,price," if "id" in upper else "id,litres,price,litres,price,y"
    body = "".join(f"C{i},{i}.5,1.{i},{i}.25,2.{i},{i % 2}\n" for i in range(12))
    path = save(f"{upper}\n{lower}\n{body}")
    table = training_rows(path, label="y", id="id")
    names = [column.name for column in table.spec.columns]
    assert names == ["before litres", "before price", "after litres", "after price"]
    assert next(new_rows(path, table.spec.columns)).rows[1].tolist() == [1.5, 1.1, 1.25, 2.1]


def test_units_that_repeat_are_not_the_lower_row_of_a_header(save):
    body = "".join(f"C{i},{i}.5,{i},{i},1.{i}\n" for i in range(12))
    path = save(f"id,litres,stops,days,price\n,l,-,-,$\n{body}")
    assert next(new_rows(path, LITRES)).rows[2].tolist() == [2.5, 1.2]


def test_many_lines_that_end_in_a_carriage_return_alone(save):
    assert len(ids(save((HEADER + BODY * 20).replace("\n", "\r")))) == 240


def references(numbers, tags=("TI", "AB")):
    return "".join(
        f"TY  - JOUR\n{tags[0]}  - Trial {i}\n{tags[1]}  - We grew\nwheat {i}.\nKW  - soil\n"
        f"KW  - crop\nPY  - {1990 + i}\nDO  - 10.1/{i}\nXY  - other\nER  -\n\n"
        for i in numbers
    )


def test_a_reference_is_a_row(save):
    included = save(references([1], ("T1", "N2")).replace("\n", "\r\n"), "in.txt", "utf-16")
    library = save("Provider: a library\n\n" + references(range(3)), "all.ris", "utf-8-sig")
    table = training_rows(included, library, keep=["keywords"])
    assert table.arrays["text"].tolist() == [
        [f"Trial {i}", f"We grew wheat {i}."] for i in (1, 0, 1, 2)
    ]
    assert (table.spec.columns, table.kept["keywords"][0]) == ((), "soil; crop")
    assert len(next(new_rows(library, table.spec.texts))) == 3
    assert training_rows(library, positive_ids=["10.1/2"]).labels.tolist() == [0, 0, 1]
    with pytest.raises(PUError, match="line 23: the reference that begins here with TY does not"):
        read_verbatim(save(references(range(3))[:-9]))


def test_svmlight_is_refused_by_name(save):
    with pytest.raises(PUError, match="svmlight"):
        read_verbatim(save("-1 14:0.23 15:0.76\n+1 9:0.13\n", "t.svm"))


@pytest.mark.parametrize("size", [1_000_001, 12_000_000])
def test_every_format_has_the_limit_on_a_cell(size, tmp_path):
    book = openpyxl.Workbook()
    for row in (["id", "n"], ["a", 1], ["LONG", 2]):
        book.active.append(row)
    book.save(tmp_path / "short.xlsx")
    with (
        zipfile.ZipFile(tmp_path / "short.xlsx") as old,
        zipfile.ZipFile(tmp_path / "t.xlsx", "w") as new,
    ):
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"LONG", b"x" * size))
    frame = pl.DataFrame({"id": ["a", "x" * size], "n": [1, 2]})
    frame.write_parquet(tmp_path / "t.parquet")
    frame.write_json(tmp_path / "t.json")
    for source in (frame, *tmp_path.glob("t.*")):
        with pytest.raises(PUError, match="at most 1,000,000 characters"):
            read_verbatim(source)
