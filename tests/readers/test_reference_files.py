"""RIS, PubMed, Web of Science and BibTeX files, as the databases write them."""

import gzip
import random
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reading import training_rows

from pu_keras.data.tables.references import RECORD, REFERENCE_COLUMNS, as_ris
from pu_keras.data.tables.sources import holds_references
from pu_keras.data.tables.verbatim import read_verbatim
from pu_keras.utils.errors import PUError

PAPER = {
    "title": "Otters & their holts in Göttingen",
    "abstract": "We counted holts. Of them, 40% lay on the bank.",
    "authors": "Müller, Anna; Roe, Richard",
    "year": "2021",
    "journal": "River Studies",
    "keywords": "otter; holt",
    "doi": "10.5555/made.1",
    "pmid": "903",
    "volume": "7",
    "issue": "2",
    "pages": "12-19",
}
RIS = """TY  - JOUR
T1  - Otters & their holts in Göttingen
N2  - We counted holts.
Of them, 40% lay on the bank.
A1  - Müller, Anna
A1  - Roe, Richard
Y1  - 2021/03//
JF  - River Studies
KW  - otter
KW  - holt
DO  - 10.5555/made.1
DB  - MEDLINE
AN  - 903
VL  - 7
IS  - 2
SP  - 12
EP  - 19
ZZ  - a field of the database's own
ER  -
"""
PUBMED = """PMID- 903
OWN - NLM
VI  - 7
IP  - 2
DP  - 2021 Mar
TI  - Otters & their holts in
      Göttingen
PG  - 12-19
LID - S0000-0000(21)1 [pii]
LID - 10.5555/made.1 [doi]
AB  - We counted holts. Of them,
      40% lay on the bank.
FAU - Müller, Anna
AU  - Müller A
FAU - Roe, Richard
AU  - Roe R
JT  - River Studies
MH  - otter
OT  - holt
GR  - a field of the database's own
"""
WEB_OF_SCIENCE = """FN An Index
VR 1.0
PT J
AU Müller, A
   Roe, R
AF Müller, Anna
   Roe, Richard
TI Otters & their holts in
   Göttingen
SO River Studies
DE otter; holt
AB We counted holts.
   Of them, 40% lay on the bank.
PY 2021
VL 7
IS 2
BP 12
EP 19
DI 10.5555/made.1
PM 903
FU a field of the database's own
ER

EF
"""
BIBTEX = r"""@string{rs = "River Studies"}
@Article{mueller2021,
  Title = {{Otters} \& their holts in G{\"o}ttingen},
  abstract = {We counted holts.
    Of them, 40% lay on the bank.},
  author = {M\"uller, Anna and Roe, Richard},
  year = 2021, journal = rs, keywords = {otter, holt},
  doi = {10.5555/made.1}, pmid = {903},
  volume = {7}, number = {2}, pages = {12--19},
  funding = {a field of the database's own},
}
"""
EXPORTS = {"RIS": RIS, "PubMed": PUBMED, "Web of Science": WEB_OF_SCIENCE, "BibTeX": BIBTEX}
each_format = pytest.mark.parametrize("export", EXPORTS.values(), ids=EXPORTS)


def rows(path):
    table = read_verbatim(path)
    return [
        dict(zip(table.table.names, row, strict=True)) for row in zip(*table.columns, strict=True)
    ]


def described(path):
    return [{name: row[name] for name in PAPER} for row in rows(path)]


@each_format
def test_every_format_gives_the_same_columns(export, save):
    path = save(export, "export.txt")
    assert tuple(rows(path)[0]) == REFERENCE_COLUMNS
    assert described(path) == [PAPER]


@each_format
def test_the_record_is_ris_that_holds_every_field(export, save):
    (row,) = rows(save(export))
    assert "a field of the database's own" in row[RECORD]
    assert rows(save(as_ris(row), "found.ris")) == [row]


@each_format
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("end", ["\r\n", "\r"])
def test_encodings_and_line_ends(export, encoding, end, save):
    path = save(export.replace("\n", end), "export.dat", encoding)
    assert holds_references(path)
    assert described(path) == [PAPER]


@each_format
@pytest.mark.parametrize("between", ["", "\n", "\n\n", "\ufeff", "\n\ufeff"])
def test_exports_that_were_joined(export, between, save):
    assert described(save(between.join([export.rstrip()] * 3))) == [PAPER] * 3


@each_format
@pytest.mark.parametrize("old, new", [(" ", "\xa0"), ("- ", "– ")])
def test_an_export_that_went_through_a_word_processor(export, old, new, save):
    assert described(save(export.replace(old, new))) == [PAPER]


@each_format
def test_a_long_preamble(export, save):
    strategy = "".join(f"{i}  otter term {i} ({7 * i})\n" for i in range(60))
    assert described(save(f"Database: A library <1980 to 2024>\n{strategy}\n{export}")) == [PAPER]


@pytest.mark.parametrize(
    "old, new",
    [
        ("  - ", "  -  "),
        ("  -", " -"),
        ("JOUR", "Journal Article"),
        ("N2  -", "AB  - \nN2  -"),
        ("DO  -", "L3  -"),
        ("DO  - ", "UR  - https://doi.org/"),
        ("DB  - MEDLINE\nAN  - 903", "UR  - https://www.ncbi.nlm.nih.gov/pubmed/903"),
        ("otter\nKW  - holt", "otter\nholt"),
        ("\n", "\n\n"),
    ],
)
def test_dialects_of_ris(old, new, save):
    assert described(save(RIS.replace(old, new))) == [PAPER]


@pytest.mark.parametrize("line", ["ER - negative or ER + tumours", "MS - multiple sclerosis"])
def test_a_wrapped_line_that_looks_like_a_tag(line, save):
    (row,) = rows(save(RIS.replace("Of them", f"{line}\nOf them")))
    assert row["abstract"] == f"We counted holts. {line} Of them, 40% lay on the bank."
    assert f"\n{line}\nOf them" in row[RECORD]


@pytest.mark.parametrize(
    "text, line",
    [
        (RIS + RIS[:99], 20),
        (RIS[:99] + "\n" + RIS, 1),
        (RIS + RIS.partition("\n")[2], 20),
        (WEB_OF_SCIENCE + WEB_OF_SCIENCE[:99], 27),
        (BIBTEX + BIBTEX[:99], 13),
    ],
)
def test_a_damaged_export_is_refused_with_its_line(text, line, save):
    with pytest.raises(PUError, match=rf"export.txt, line {line}: "):
        rows(save(text, "export.txt"))


@each_format
@pytest.mark.parametrize("other", EXPORTS.values(), ids=EXPORTS)
def test_two_formats_in_one_file_lose_no_reference_in_silence(export, other, save):
    if other != export:
        with pytest.raises(PUError, match=r"line \d+: .* one format in each file"):
            rows(save(f"{export}\n{other}"))


@each_format
def test_a_table_that_quotes_a_reference_stays_a_table(export, save):
    quoted = export.replace('"', '""')
    path = save(f'id,note\n1,"See:\n{quoted}"\n2,none\n')
    assert not holds_references(path)
    assert [row["id"] for row in rows(path)] == ["1", "2"]


@each_format
def test_lines_that_were_lost_moved_or_cut_never_cause_a_crash(export, save):
    generator = random.Random(0)
    for _ in range(100):
        lines = (export * 3).splitlines()
        for _ in range(3):
            line = lines.pop(generator.randrange(len(lines)))
            cut = generator.choice([line, line[:2], line[:5], line[3:], ""])
            lines.insert(generator.randrange(len(lines)), cut)
        with suppress(PUError):
            assert rows(save("\n".join(lines)))


def test_only_the_text_is_read_unless_a_column_is_asked_for(save, capsys):
    undated = RIS.replace("Y1  - 2021/03//\n", "")
    known, library = save(RIS, "known.ris"), save(undated * 50 + RIS.replace("2021", "1999"))
    assert "--column year=number" in training_rows(known, library).left_out["year"]
    assert "Left out" not in capsys.readouterr().err
    table = training_rows(known, library, kinds={"year": "number"})
    assert table.rows[np.array([0, 51])].tolist() == [[2021], [1999]]


def test_which_files_hold_references(save, tmp_path):
    assert holds_references(save(gzip.compress(RIS.encode()), "export.gz"))
    others = [save("", "empty.ris"), save("A letter.\n", "a.txt"), tmp_path, tmp_path / "absent"]
    assert not any(map(holds_references, others))


@given(st.text(), st.text())
def test_no_cell_can_end_a_record_or_add_a_field(title, remark):
    lines = as_ris({"title": f"a\nER  - \n{title}", "remark": f"b\r{remark}"}).splitlines()
    assert [line[:2] for line in lines] == ["TY", "TI", "N1", "ER"]


def test_a_row_of_a_table_is_written_as_ris(save):
    assert described(save(as_ris(PAPER))) == [PAPER]
