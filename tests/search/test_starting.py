"""`start`: several exports, lists of known papers, and papers that come more than once."""

import re
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from claims import command
from live import CRITERIA, write_papers

import pu_keras as pu


def start(inputs, **options):
    return pu.start(inputs, **{"criteria": CRITERIA, "out": "s"} | options)


def papers(search, **which):
    return {
        row["doi"].rpartition(".")[2]: row for row in search.find(**which).iter_rows(named=True)
    }


def test_paths_may_be_strings_and_a_file_that_is_given_twice_counts_once():
    write_papers("a.ris", range(12), {1})
    write_papers("b.ris", range(10, 20), {1})
    status = start(["a.ris", "b.ris", "./a.ris"]).status()
    assert (status["open"], status["duplicates"]) == (20, 2)
    with pytest.raises(pu.PUError, match=r"c\.ris \(`unlabeled`\) does not exist"):
        start(["a.ris", "c.ris"], out="other")


def test_documents_may_be_added_as_strings():
    search = start(["Otters in rivers", "Steel bridges"])
    search.update(data=["The law of the sea", "Sea otters"], train=False)
    assert search.status()["open"] == 4


@pytest.mark.parametrize("at_once", [True, False])
def test_a_paper_is_shown_ranked_and_exported_as_its_fullest_copy(at_once):
    whole = papers(start(write_papers("full.ris", range(30), {7}), out="whole"))
    bare = pd.DataFrame(whole.values())[["doi"]].assign(title="", shelf="B")
    bare.assign(title=[row["title"] for row in whole.values()]).to_csv("bare.csv", index=False)
    search = start(["bare.csv", "full.ris"] if at_once else "bare.csv")
    if not at_once:
        search.update(data="full.ris", train=False)
    first = pu.Search("s", draw_share=0).next(1)
    assert first.select("abstract", "shelf").rows() == [(whole["7"]["abstract"], "B")]
    assert search.dataset().index[7] >= 30
    search.record(first.select("row", verdict=pl.lit("yes")))
    search.write_found("found.ris")
    assert f"AB  - {whole['7']['abstract']}" in Path("found.ris").read_text("utf-8")
    search.write_duplicates("copies.csv")
    assert pd.read_csv("copies.csv")["abstract"].isna().sum() == 30


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("known.txt", "https://doi.org/10.5555/MADE.3\r\n\r\ndoi: 10.5555/made.4\r\n"),
        ("known.csv", "Our papers\n\nDOI\n10.5555/made.3\n10.5555/made.4\n"),
        ("known.csv", "Our papers\n\nPMID;DOI;Remarks\n;10.5555/made.3;seen\n;10.5555/made.4;\n"),
        ("known.csv", 'Title\n"{3}"\n{4}\n'),
        ("known.txt", "{3}\n10.5555/made.4"),
    ],
)
def test_known_papers_may_be_listed_by_doi_or_title(name, text):
    path = write_papers("a.ris", range(20), {3, 4})
    path.write_text(
        path.read_text("utf-8").replace("TI  - ", "TI  - A survey, with notes: "), "utf-8"
    )
    whole = papers(start(path, out="whole"))
    Path(name).write_text(text.format(*(row["title"] for row in whole.values())))
    command(f"start --unlabeled a.ris --positive {name} --out s")
    command(f"update whole --positive {name} --no-train")
    for search in map(pu.Search, ("s", "whole")):
        found = {number: row["abstract"] for number, row in papers(search, only="found").items()}
        assert found == {number: whole[number]["abstract"] for number in "34"}
        assert search.status()["open"] == 18 == len(search.next(50))


def test_listed_papers_that_no_export_has_are_named(capsys):
    write_papers("a.ris", range(20), {3})
    Path("known.txt").write_text("10.5555/made.99")
    refusal = r"No export holds these known papers: '10\.5555/made\.99'"
    with pytest.raises(pu.PUError, match=refusal):
        start("a.ris", positive="known.txt")
    assert not Path("s").exists()
    search = start("a.ris", positive=write_papers("known.ris", [50], {50}))
    assert "No copy of these known papers" in capsys.readouterr().err
    with pytest.raises(pu.PUError, match=refusal):
        search.update(positive="known.txt", train=False)
    Path("known.txt").write_text("10,5555/made.3")
    with pytest.raises(pu.PUError, match="No export holds"):
        search.update(positive="known.txt", train=False)
    assert search.status()["found"] == 1


def test_an_undone_merge_withdraws_the_answers_that_were_about_the_other_paper():
    title = "TY  - JOUR\nTI  - Hormone therapy and quality of sleep in older women\nPY  - 2001\n"
    Path("bare.ris").write_text(f"{title}ER  - \n")
    Path("trial.ris").write_text(f"{title}AB  - A trial of 900 women.\nER  - \n")
    others, vote = (
        write_papers("a.ris", range(9), {3}),
        pl.DataFrame({"row": [0], "verdict": "yes"}),
    )
    early, late = (start(["bare.ris", others], out=name) for name in ("early", "late"))
    early.record(vote)
    for search in (early, late):
        search.update(data="trial.ris", train=False)
    late.record(vote)
    for search in (early, late):
        search.unmerge(10)
    assert early.find(only="found")["row"].to_list() == [0]
    assert late.status()["found"] == 0 and late.status()["open"] == 11


def test_a_retraction_in_a_later_export_is_named_and_shown(capsys):
    search = start(write_papers("a.ris", range(9), {3}))
    later = write_papers("later.ris", [3], {3})
    text = later.read_text("utf-8").replace("TI  - ", "TI  - RETRACTED: ")
    later.write_text(re.sub("AB  - .*", "AB  - The editor has taken this back.", text), "utf-8")
    search.update(data=later, train=False)
    assert "marks these papers as retracted: 'RETRACTED: " in capsys.readouterr().err
    assert papers(search)["3"]["title"].startswith("RETRACTED: ")

    search.write_record("before.html")
    assert "retracted" not in Path("before.html").read_text("utf-8")  # it isn't included yet
    search.record(pl.DataFrame({"row": [3], "verdict": [1]}))
    search.write_record("after.html")
    assert "1 of the included records as retracted or withdrawn: row 3." in Path(
        "after.html"
    ).read_text("utf-8")


def test_the_record_has_each_version_of_the_criteria():
    search = start(write_papers("a.ris", range(9), {3}))
    search.record(pl.DataFrame({"row": [0, 1], "verdict": "no"}))
    search.update(criteria="Only voles", train=False)
    search.record(pl.DataFrame({"row": [1, 2], "verdict": "yes"}))
    search.write_record("record.html")
    page = Path("record.html").read_text("utf-8")
    places = [page.index(t) for t in ("for 2 screened", CRITERIA, "for 1 screened", "Only voles")]
    assert places == sorted(places)


def test_an_undone_merge_takes_its_own_copies_along_and_holds_for_later_files():
    def write(name, *journals):
        paper = {"title": "What otters eat in winter", "doi": "10.5555/made.1", "abstract": "Fish."}
        pd.DataFrame([paper | {"journal": each} for each in journals]).to_csv(name, index=False)
        return name

    search = start(write("a.csv", "Field Notes", "Field Notes Suppl", "Field Notes Suppl"))
    assert search.status()["open"] == 1
    search.unmerge(1)
    search.update(data=write("b.csv", "Field Notes Suppl", "Field Notes"), train=False)
    search.write_duplicates("copies.csv")
    copies = pd.read_csv("copies.csv").dropna(subset="duplicate_of")
    assert dict(zip(copies["row"], copies["duplicate_of"], strict=True)) == {2: 1, 3: 1, 4: 0}


def test_an_undone_merge_takes_back_the_label_that_it_gave():
    search = start(write_papers("a.ris", range(20), {3}))
    search.update(positive=write_papers("known.ris", [3], {3}), train=False)
    search.unmerge(-1)
    assert search.find(only="found")["row"].to_list() == [-1]


def test_the_criteria_can_be_corrected_after_a_verdict():
    search = start(write_papers("a.ris", range(40), range(8)), criteria="Steel bridges")
    search.record(search.next(1).select("row", verdict=pl.lit("no")))
    with pytest.raises(pu.PUError, match=r"To change its criteria.*update"):
        start("a.ris", overwrite=True)
    command(f"update s --criteria '{CRITERIA}' --no-train")
    assert pu.Search("s", draw_share=0).next(1)["row"][0] < 8


def test_exports_of_one_name_and_of_other_headings_stay_apart_and_line_up(capsys):
    for folder in ("exports/embase", "exports/pubmed"):
        Path(folder).mkdir(parents=True)
    write_papers("exports/embase/export.ris", range(10), {1})
    write_papers("exports/pubmed/export.ris", range(8, 14), {1})
    Path("exports/scopus.csv").write_text(
        "Title,Source title,Page start,DOI,Abstract\nVoles,Mammal Notes,12,10.5555/v,On voles.\n"
    )
    Path("exports/other.enw").write_text("%0 Journal Article")
    known = write_papers("known.ris", [1, 9, 50], {1})
    search = pu.start("exports", positive=known, out="papers", verbose=True)
    assert "left out: 'other.enw'" in capsys.readouterr().err

    # The two known papers that Embase returned are its own, and no duplicates.
    assert sorted(search.flow()["source", "rows", "duplicates", "labeled_positive"].rows()) == [
        ("embase/export.ris", 10, 0, 2),
        ("known.ris", 1, 0, 1),
        ("pubmed/export.ris", 6, 2, 0),
        ("scopus.csv", 1, 0, 0),
    ]
    vole = search.find("https://doi.org/10.5555/V")
    assert vole["journal", "pages", "doi"].rows() == [("Mammal Notes", "12", "10.5555/v")]


def test_an_export_that_is_made_again_counts_only_what_is_new_in_it():
    search = start(write_papers("embase.ris", range(20), {1}), verbose=False)
    again = write_papers("embase.ris", range(21), {1})
    again.write_text(again.read_text("utf-8").replace("Müller3,", "Müller3, B., and"), "utf-8")
    search.update(data=again, train=False)
    search.update(data=write_papers("pubmed.ris", range(2), {1}), train=False)
    assert search.flow()["source", "rows", "duplicates"].rows() == [
        ("embase.ris", 20, 0),
        ("embase.ris (2)", 2, 1),
        ("pubmed.ris", 2, 2),
    ]
