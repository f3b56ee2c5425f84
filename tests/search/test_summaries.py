"""What the page shows, in Python: finding rows, their history, the team, the flow, the record."""

import html
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from claims import HOSTILE, TABLE, command, ranked, read, scored
from hypothesis import given
from hypothesis import strategies as st
from live import CRITERIA, write_papers
from sklearn.metrics import cohen_kappa_score

import pu_keras as pu
from pu_keras.data.inputs.spec import Shown
from pu_keras.search.pages.cards import card
from pu_keras.search.summaries.team import cohens_kappa


def say(reviewer, final=False, **rows):
    """Each keyword is a verdict. It has a list of rows, or a dict of them with their reasons."""
    lines = [
        (row, verdict, own[row] if isinstance(own, dict) else "")
        for verdict, own in rows.items()
        for row in own
    ]
    search = pu.Search("s", reviewer=reviewer)
    frame = pl.DataFrame(lines, ["row", "verdict", "reason"], orient="row")
    (search.decide if final else search.record)(frame)
    return search


def text_of(path):
    body = Path(path).read_text("utf-8").partition("<body>")[2].replace("</li>", " ")
    return " ".join(html.unescape(re.sub(r"<[^>]+>", "", body)).split())


@pytest.fixture
def team():
    """Rows 0 to 19 are papers 0 to 19. Rows 20 to 34 are papers 15 to 29, so five are copies."""
    inputs = [write_papers("a.ris", range(20), {0, 1, 2}), write_papers("b.ris", range(15, 30), {})]
    known = write_papers("known.ris", [100, 101], {100, 101})
    pu.start(inputs, positive=known, criteria=CRITERIA, out="s", verbose=False)
    noes = {3: "Wrong species", 4: "wrong  SPECIES", 5: HOSTILE, 6: "", 25: ""}
    say("Ann", yes=[0, 1, 2], no=noes, pending=[7], skipped=[8])
    say("Bo", no={1: "No data", 2: "No data", 3: "Other", 6: "No data"}, yes=[0, 4])
    return say("Cy", final=True, yes=[1], no={4: "Wrong species", -1: "Retracted"})


def test_each_filter_has_its_rows(team):
    ann = pu.Search("s", reviewer=" ann")
    expected = {
        "found": [-2, 0, 1],
        "excluded": [-1, 3, 4, 5, 6, 25],
        "conflicting": [2],
        "pending": [7],
        "skipped": [8],
        "decided": [-1, 1, 4],
        "open": [*range(7, 20), *range(26, 35)],
        "mine": [*range(9), 25],
        "all": [*range(-2, 20), *range(25, 35)],
    }
    assert {only: sorted(ann.find(only=only)["row"]) for only in expected} == expected
    assert team.find(only="mine")["row"].to_list() == [-1, 4, 1]
    states = dict(ann.find()["row", "review_state"].rows())
    assert [states[row] for row in (0, 2, 3, 7, 8, 9)] == [
        *("found", "conflicting", "excluded", "pending", "skipped", "open")
    ]
    with pytest.raises(pu.PUError, match="only"):
        ann.find(only="everything")


def test_rows_are_found_by_all_of_some_words_by_id_and_by_number(team):
    assert team.find("MULLER17, notes")["row"].to_list() == [17]  # and its copy is not
    assert team.find("müller17 müller18").is_empty() and team.find(".*").is_empty()
    assert team.find("JOUR").is_empty()  # a tag of the file is in no cell
    assert team.find("26")["row"][0] == 26 and team.find(limit=2).height == 2
    table = TABLE[:200].assign(note=[f"see {TABLE['id'][150]}"] + [""] * 199)
    claims = pu.Search(ranked(read(table)))
    assert claims.find(TABLE["id"][150].lower())["row"].to_list() == [150, 0]
    texts = pu.start(["River otters", "Tax law"], criteria="Otters", out="texts", verbose=False)
    assert texts.find("LAW")["text"].to_list() == ["Tax law"]
    texts.update(data=np.array(["The law of the sea"]), train=False, verbose=False)
    assert texts.find("law")["row"].to_list() == [1, 2]


def test_a_rows_history_keeps_what_no_longer_stands(team):
    say("Bo", withdrawn=[1])
    assert team.answers(1)["reviewer", "verdict", "reason", "how", "final", "stands"].rows() == [
        ("Ann", "yes", "", "picked", False, True),
        ("Bo", "no", "No data", "second", False, False),
        ("Cy", "yes", "", "picked", True, True),
        ("Bo", "withdrawn", "", "second", False, False),
    ]
    assert team.answers(9).is_empty()
    for row in (999, float("nan"), "nobody", True, 2**70):
        with pytest.raises(pu.PUError, match="`row` must be"):
            team.answers(row)


def test_the_team_and_the_flow(team):
    assert team.reviewers().rows() == [
        ("Ann", 3, 5, 1, 1, 0, 8 / 14),
        ("Bo", 2, 4, 0, 0, 0, 6 / 14),
        ("Cy", 0, 0, 0, 0, 3, 0),
    ]
    assert team.agreement().rows() == [("Ann", "Bo", 6, 1, 2, 1, 2, 0.0)]
    say("Bo", yes=[2])  # a correction settles the conflict, and the agreement stays
    assert team.agreement().rows() == [("Ann", "Bo", 6, 1, 2, 1, 2, 0.0)]
    assert team.reasons().rows() == [
        *[("Wrong species", 2), (HOSTILE, 1), ("No data", 1), ("Other", 0), ("Retracted", 1)]
    ]
    assert sorted(team.flow().drop("time").rows()) == [
        ("a.ris", 20, 0, 0, 0, 13, 7, 4, 0, 3),
        ("b.ris", 15, 5, 0, 0, 9, 1, 1, 0, 0),
        ("known.ris", 2, 0, 1, 0, 0, 1, 1, 0, 0),
    ]
    assert team.curve()["found"].to_list() == [2, 3, 4, 4, 4, 4, 4, 4, 4]


@given(st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1, max_size=40))
def test_kappa_is_that_of_scikit_learn(pairs):
    kappa = cohens_kappa(*(pairs.count((a, b)) for a in (True, False) for b in (True, False)))
    if len({vote for pair in pairs for vote in pair}) == 1:
        assert kappa is None
    else:
        assert kappa == pytest.approx(cohen_kappa_score(*zip(*pairs, strict=True)))


def test_the_record_of_an_unfinished_search_claims_no_stop(team):
    command("status s --record record.html")
    page, text = Path("record.html").read_text("utf-8"), text_of("record.html")
    assert "<script" not in page and "http:" not in page and str(Path.cwd()) not in page
    for expected in (
        "has not shown 95% recall",
        "Records identified (n = 37)",
        "Not screened (n = 22)",
        f"Wrong species (n = 2) {HOSTILE} (n = 1)",
        "No reason given (n = 1) Still in conflict (n = 1)",
        "Included in all (n = 3)",
        "9 of the 31 remaining records (29.0%) were screened by 2 reviewers: 9 picked by a",
        "judged 6 records, and agreed with the first on 3 (Cohen's κ: 0.00)",
        "settled 2 disagreements. A final decision was made on 1 further record.",
        "none made a promise",
    ):
        assert expected in text
    with pytest.raises(pu.PUError, match="already exists"):
        team.write_record("record.html")
    with pytest.raises(pu.PUError, match=r"\.html"):
        team.write_record("record.pdf")


@pytest.mark.parametrize(
    ("verdict", "count", "result"), [("no", 100, "Fewer than promised"), ("no", 1, "Too few are")]
)
def test_the_record_holds_a_model_to_its_promise(verdict, count, result):
    labeled = np.arange(600) % 5 == 0
    table = TABLE[:600].assign(fraud=labeled.astype(int))
    scores = np.where(np.arange(600) % 5 < 2, 3, -3) + np.random.default_rng(0).normal(size=600)
    search = pu.Search(scored(read(table), scores, "s"), draw_share=0)
    search.write_record("before.html")
    assert "None has been screened" in text_of("before.html")
    search.record(search.next(count).with_columns(verdict=pl.lit(verdict)))
    search.write_record("after.html")
    model = search.history().row(0, named=True)
    assert model["promised_low"] > 10 and model["reviewed"] >= 0.9 * count
    assert f"{model['reviewed']}0{result}" in text_of("after.html")


@pytest.mark.parametrize(
    ("doi", "link"),
    [
        ("https://dx.doi.org/10.1000/A<b>", "https://doi.org/10.1000/a%3Cb%3E"),
        ("javascript:alert(1)", ""),
        ("https://example.test/10.1/x", ""),
        ("", ""),
    ],
)
def test_only_a_valid_doi_becomes_a_link(doi, link):
    cells = {"Source title": "", "Journal Title": "Field Notes", "DOI": doi, "Cited by": "4"}
    shown = card(Shown(cells, {"title": "Otters", "abstract": ""}), 7, "", "")
    assert (shown["title"], shown["paper"]["journal"]) == ("Otters", "Field Notes")
    assert shown["paper"]["link"] == link and shown["cells"] == [("Cited by", "4")]
