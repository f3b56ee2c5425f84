"""Which references are copies of one paper."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pu_keras.data.references.duplicates import find_duplicates, reference_columns

TITLE = "Oral iron for anaemia in adults with heart failure: a randomised trial, part II"
PAPER = {
    "title": TITLE,
    "authors": "Müller, Anna; Roe, Richard",
    "year": "2021",
    "journal": "Journal of Imaginary Medicine",
    "volume": "7",
    "pages": "1469-1476",
}
BARE = dict.fromkeys(PAPER, "")


def papers(*changes):
    rows = [PAPER | change for change in changes]
    return find_duplicates(pl.DataFrame(rows, infer_schema_length=None)).tolist()


@pytest.mark.parametrize(
    "copy",
    [
        {"title": TITLE.upper() + "."},
        {"title": "Oral iron for anemia in adults with heart-failure - a randomized trial. Part 2"},
        {"title": f"[{TITLE}]. [German]"},
        {"title": TITLE.replace("iron", "<i>iron</i>")},
        {"title": TITLE.partition(":")[0]},
        {"authors": "Muller A, Roe R", "journal": "J Imag Med", "pages": "1469-76"},
        {"authors": "Anna Müller and Richard Roe", "volume": "", "pages": ""},
        {"year": "2020", "volume": "", "pages": ""},
        BARE | {"title": TITLE},
    ],
)
def test_copies_from_other_databases(copy):
    assert papers({}, copy) == [0, 0]


@pytest.mark.parametrize(
    "other",
    [
        {"title": TITLE.replace("adults", "children"), "pages": ""},
        {"title": TITLE.replace("II", "III"), "pages": ""},
        {"title": f"Erratum: {TITLE}", "pages": "1601"},
        {"title": f"{TITLE} (vol 7, pg 1469, 2021)", "pages": "1601"},
        {"authors": "Quindle, T."},
        {"year": "2016", "volume": "", "pages": ""},
        {"journal": "Abstracts of a Congress", "volume": "3", "pages": "S12"},
    ],
)
def test_similar_papers_stay_apart(other):
    assert papers({}, other) == [0, 1]


TWINS = [
    ("Microvascular", "Macrovascular"),
    ("Iceland", "Ireland"),
    ("abductor", "adductor"),
    ("HER2+", "HER2-"),
    ("<65", ">65"),
    ("1.5 mg", "15 mg"),
]
ABSTRACT = "We followed {} patients at three clinics for two years, and counted their falls."


@pytest.mark.parametrize("words", TWINS)
@pytest.mark.parametrize(
    "shared",
    [{"pages": ""}, {"pages": "S12"}, {"pages": "S12", "doi": "10.1/supplement"}, BARE],
)
def test_titles_that_differ_by_one_sign_are_two_papers(words, shared):
    twins = [shared | {"title": f"{TITLE}: {word} cases"} for word in words]
    assert papers(*twins) == [0, 1]
    pairs = zip(twins, (120, 340), strict=True)
    assert papers(*(twin | {"abstract": ABSTRACT.format(n)} for twin, n in pairs)) == [0, 1]


def test_a_slip_is_forgiven_beside_stronger_evidence():
    slip = {"title": TITLE.replace("heart", "haert")}
    assert papers({}, slip) == [0, 0]
    same_abstract = {"pages": "", "abstract": ABSTRACT.format(120) * 2}
    assert papers(same_abstract, same_abstract | slip) == [0, 0]


def test_a_stock_abstract_shows_nothing():
    editorial = BARE | {"title": "Editorial", "abstract": "[No abstract available]"}
    assert papers(editorial, editorial) == [0, 1]


def test_one_title_on_other_pages():
    assert papers({"pages": "10"}, {"pages": "900"}) == [0, 1]
    assert papers({}, {"pages": "1601-1601"}) == [0, 1]  # an erratum that doesn't say so
    assert papers({"pages": "22-22"}, {"pages": "52-52"}) == [0, 0]


def test_a_bare_title_that_fits_two_papers_joins_neither():
    assert papers({"doi": "10.1/a"}, BARE | {"title": TITLE}, {"doi": "10.1/b"}) == [0, 1, 2]


def test_identifiers_decide_where_the_title_says_little():
    dois = ["10.1/a", "10.1/b", "https://doi.org/10.1/A", "", ""]
    assert papers(*(BARE | {"title": "Editorial", "doi": doi} for doi in dois)) == [0, 1, 0, 3, 4]
    assert papers({"pmid": "1"}, {"pmid": "2"}, BARE | {"pmid": "1"}) == [0, 1, 0]


def test_the_abstracts_of_a_conference_share_a_doi_and_a_page():
    shared = {"doi": "10.1/supplement", "pages": "S12"}
    assert papers(shared, shared | {"title": "Iron in the water of three wells"}) == [0, 1]


@pytest.mark.parametrize("pages", ["", "1-2"])
def test_a_column_that_recurs_in_every_issue(pages):
    assert papers(*({"issue": issue, "pages": pages} for issue in "121")) == [0, 1, 0]


def test_a_vague_copy_does_not_join_two_papers():
    first, _, last = papers({"doi": "10.1/a"}, {}, {"doi": "10.1/b"})
    assert first != last


def test_rows_without_any_field_are_no_copies():
    assert papers(BARE, BARE) == [0, 1]
    assert find_duplicates(pl.DataFrame({"title": []})).tolist() == []


@given(st.lists(st.integers(0, 12), max_size=60))
def test_each_row_gets_the_first_row_of_its_paper(numbers):
    frame = pl.DataFrame({"title": [f"{TITLE}, site {n}" for n in numbers]})
    np.testing.assert_array_equal(find_duplicates(frame), [numbers.index(n) for n in numbers])


@given(st.lists(st.fixed_dictionaries(dict.fromkeys([*PAPER, "doi"], st.text())), min_size=1))
def test_any_cells_can_be_compared(rows):
    first = find_duplicates(pl.DataFrame(rows * 2))
    assert (first <= np.arange(len(first))).all() and (first[first] == first).all()


def test_the_columns_of_exports_are_recognized():
    scopus = ["Authors", "Title", "Year", "Source title", "Page start", "DOI", "Cited by"]
    assert reference_columns(scopus) == {
        "title": "Title",
        "authors": "Authors",
        "year": "Year",
        "journal": "Source title",
        "doi": "DOI",
        "pages": "Page start",
    }
    assert reference_columns(["title", "author", "year", "price"]) == {}
