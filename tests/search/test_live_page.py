"""The live page in a real browser."""

import re
import select
import socket
import socketserver
import threading
from collections import Counter
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import polars as pl
import pytest
import toys
from claims import HOSTILE, TABLE, TRUTH, command, ranked, read, scored
from live import CRITERIA, Tab, serving, write_papers
from playwright.sync_api import expect
from sklearn.metrics import cohen_kappa_score

import pu_keras as pu
from pu_keras.search import choosing
from pu_keras.search.ranking import Ranker

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("review")]
expect.set_options(timeout=30_000)


@pytest.fixture
def new_browser(browser):
    """Gives a browser of somebody's own, with nothing stored in it."""
    yield lambda width=1100: browser.new_context(viewport={"width": width, "height": 700})
    for context in browser.contexts:
        context.close()


@pytest.fixture
def search():
    return pu.Search(ranked(read(TABLE[:300])), second_share=0)


def history(search, row):
    return search.answers(row)["reviewer", "verdict"].rows()


@contextmanager
def forwarded(address):
    """The same page through another port and as localhost, as `ssh -L` gives it."""

    class Tunnel(socketserver.BaseRequestHandler):
        def handle(self):
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)) as inner:
                other = {inner: self.request, self.request: inner}
                while data := (source := select.select([*other], [], [])[0][0]).recv(2**16):
                    other[source].sendall(data)

    port = urlsplit(address).port
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as tunnel:
        tunnel.daemon_threads = True
        threading.Thread(target=tunnel.serve_forever, daemon=True).start()
        yield address.replace(f"127.0.0.1:{port}", f"localhost:{tunnel.server_address[1]}")
        tunnel.shutdown()


def test_a_team_screens_papers_from_the_first_row_to_the_record(new_browser, monkeypatch):
    relevant, votes, reasons = set(range(0, 80, 10)), {"Ann": {}, "Bo": {}}, {}
    inputs = [write_papers("a.ris", range(50), relevant)]
    inputs += [write_papers("b.ris", range(44, 80), relevant)]
    known = write_papers("known.ris", [100, 101], {100, 101})
    pu.start(inputs, positive=known, criteria=CRITERIA, out="otters", verbose=False)

    def paper_of(tab):
        return int(tab.text("#row a").rpartition(".")[2])

    def judge(tab, name, wrong=()):
        paper = paper_of(tab)
        votes[name][paper] = said = (paper in relevant) != (paper in wrong)
        if not said and paper % 2 and name == "Ann":
            tab.press(*(["1"] if reasons else ["r", *"Not otters", "Enter"]))
            reasons[paper] = "Not otters"
        tab.press("i" if said else "e")

    with serving(pu.Search("otters", second_share=1, recall=0.6, confidence=0.8)) as address:
        ann = Tab(new_browser(), address, "Ann")
        paper, lines = paper_of(ann), ann.text("#row").split("\n\n")
        assert lines[0] == ann.text("#row h1") and f"TI  - {lines[0]}\n" in "".join(
            path.read_text("utf-8") for path in inputs
        )
        assert lines[1:3] == [f"Müller{paper}, A.", f"{1900 + paper} · Field Notes"]
        assert ann.page.get_attribute("#row a", "href") == f"https://doi.org/10.5555/made.{paper}"
        assert ann.text("#buttons").split()[:3] == ["IncludeY", "ExcludeN", "MaybeM"]
        marks = set()
        for _ in range(12):
            marks |= {mark.lower() for mark in ann.ready().locator("#row mark").all_inner_texts()}
            judge(ann, "Ann")
        assert marks == {"river", "otters"}

        with forwarded(address) as elsewhere:
            bo = Tab(new_browser(360), elsewhere, "Bo")
            wrong = [
                next(p for p, v in votes["Ann"].items() if v is said) for said in (True, False)
            ]
            for _ in range(12):
                judge(bo, "Bo", wrong)
            assert votes["Bo"].keys() == votes["Ann"].keys()
            bo.page.close()
        monkeypatch.setattr(choosing, "HELD_FOR", timedelta(0))  # Bo has left a paper open
        kappa = cohen_kappa_score(*([own[p] for p in votes["Bo"]] for own in votes.values()))

        cy = Tab(new_browser(), address, "Cy")
        cy.go("#conflicts")
        listed = cy.page.locator("#lines li")
        assert sorted(each.locator(".vote .tag").all_inner_texts() for each in listed.all()) == [
            ["Exclude", "Include"],
            ["Include", "Exclude"],
        ]
        cy.press("ArrowDown", "Enter")
        for _ in wrong:
            expect(cy.page.locator("#history h2")).to_contain_text("Conflict")
            if (paper := paper_of(cy)) not in relevant:
                cy.page.fill("#reason", reasons.setdefault(paper, "Off topic"))
            cy.page.click("#yes" if paper in relevant else "#no", delay=1)
            cy.ready()
        expect(cy.page.locator("#total")).to_contain_text("no conflict")

        audits = set()
        while ann.row is not None and not ann.page.is_visible("#stop"):
            judge(ann, "Ann")
            read_by_ann = len(votes["Ann"])
            if read_by_ann % 4 == 0:  # the figures follow a moment later
                expect(ann.page.locator("#read")).to_have_text(str(read_by_ann))
            audits |= {*ann.page.locator("#audit").all_inner_texts()}
        assert any(re.search(r"begun: \d+ papers? left.*random order", a, re.S) for a in audits)
        expect(cy.page.locator("#stop")).to_contain_text("An audit read")  # on an idle page
        assert f"after {len(votes['Ann']) - 12} second opinions" in cy.text("#stop h2")
        found, excluded, record = (
            cy.download(f"#stop [data-file='{file}']")
            for file in ("found.csv", "excluded.csv", "record.html")
        )
        ann.page.close()

    included = {paper for paper in votes["Ann"] if paper in relevant}
    rejected = votes["Ann"].keys() - included
    found, excluded = (
        {int(row["doi"].rpartition(".")[2]): row for row in pl.read_csv(path).iter_rows(named=True)}
        for path in (found, excluded)
    )
    assert found.keys() == included | {100, 101} and excluded.keys() == rejected
    assert (found[wrong[0]]["review_how"], found[wrong[0]]["review_by"]) == ("decided", "Cy")
    assert {p: row["review_why"] for p, row in excluded.items() if row["review_why"]} == reasons

    cy.page.goto(record.as_uri())
    counts = {"rows": 88, "duplicates": 6, "labeled-positive": 2, "read": len(votes["Ann"])}
    counts |= {"unread": 80 - len(votes["Ann"]), "excluded": len(rejected), "found": len(included)}
    assert {name: int(cy.page.inner_text(f"#flow-{name}")) for name in counts} == counts
    by_reason = Counter(reasons.get(paper, "No reason given") for paper in rejected)
    shown = cy.page.locator("#flow-reasons li").all_inner_texts()
    assert {" ".join(line.split()) for line in shown} == {
        f"{reason} (n = {count})" for reason, count in by_reason.items()
    }
    assert f"first on 10 (Cohen's κ: {kappa:.2f})" in cy.page.inner_text("#methods")
    assert "recall is thus at least 60% with 80% confidence" in cy.page.inner_text("#methods")
    before_audit = 80 - int(cy.page.inner_text("#audit-pool"))
    assert int(cy.page.inner_text("#audit-read")) == len(votes["Ann"]) - before_audit


def test_undo_withdraws_and_a_reviewer_stays_one_person(new_browser, search):
    own = new_browser()
    with serving(search) as address:
        ann = Tab(own, address, "Ann")
        first = ann.row
        ann.press("t", *"Odd", "Escape", "y", "u")
        assert ann.row == first and ann.page.input_value("#note") == "Odd"
        ann.page.reload()
        assert ann.row == first and history(search, first) == [("Ann", "yes"), ("Ann", "withdrawn")]
        assert first not in search.find(only="found")["row"]

        twin = Tab(own, address)
        assert twin.row == first and twin.text("#person") == "Ann"
        ann.press("y")
        twin.press("n")
        assert "another tab" in twin.text("#notices") and twin.row == ann.row != first
        assert history(search, first)[2:] == [("Ann", "yes")]

        ann.page.click("#person")
        ann.page.fill("#name", HOSTILE)
        ann.page.click("#rename")
        expect(ann.page.locator("#person")).to_have_text(HOSTILE)
        second = twin.row
        twin.press("n")
        assert twin.text("#person") == HOSTILE
        assert search.reviewers()["reviewer", "yes", "no"].rows() == [(HOSTILE, 1, 1)]

        other = Tab(own, address.replace("127.0.0.1", "localhost"), " ann ")
        other.go("#rows?only=mine")
        links = [a.get_attribute("href") for a in other.page.locator("#lines a").all()]
        assert links == [f"#row/{second}", f"#row/{first}"]
        other.press("ArrowDown", "Enter")
        expect(other.page.locator("#row h1")).to_have_text(TABLE["id"][second])
        other.press(".")
        expect(other.page.locator("#history .replaced")).to_contain_text("Odd")
        other.go("#progress")
        expect(other.page.locator("#reviewers")).to_contain_text(HOSTILE)
        assert other.page.title().endswith("· Review")


def test_a_note_may_have_lines_and_a_vote_beside_a_colleagues_is_no_agreement(new_browser, search):
    with serving(search) as address:
        ann = Tab(new_browser(), address, "Ann")
        row = ann.row
        ann.press("t", *"Odd", "Enter", *"yes", "Escape", "n")
        assert search.answers(row)["verdict", "note"].rows() == [("no", "Odd\nyes")]
        assert search.status()["reviewed"] == 1
        bo = Tab(new_browser(), address, "Bo")
        bo.go(f"#row/{row}")
        bo.press("y")
        bo.ready()
    assert search.conflicts()["row"].to_list() == [row] and search.agreement().is_empty()


def test_a_decision_is_made_and_changed_only_on_purpose(new_browser, search):
    row = int(search.next(1)["row"][0])
    for name, verdict in {"Ann": "yes", "Bo": "no"}.items():
        pu.Search(search.folder, reviewer=name).record(
            pl.DataFrame({"row": [row], "verdict": verdict})
        )
    with serving(search) as address:
        cy, bo = (Tab(new_browser(), address, name) for name in ("Cy", "Bo"))
        assert not cy.go(f"#row/{row}").is_checked("#final")
        cy.press("t", *"By phone", "Escape", "/")
        cy.page.keyboard.type("yes")  # at once, and no key of it answers a row
        expect(cy.page.locator("#words")).to_have_value("yes")
        expect(cy.page.locator("#total")).to_contain_text("No case")
        cy.go("#conflicts")
        assert cy.go(f"#row/{row}").input_value("#note") == "By phone"
        cy.press("y")
        expect(cy.page.locator("#notices")).to_contain_text("Your final decision")

        assert bo.go(f"#row/{row}").input_value("#note") == ""
        bo.press("n", "f", "n")  # the question that follows is dismissed
        assert history(search, row)[2:] == [("Cy", "yes")]
        bo.page.on("dialog", lambda dialog: dialog.accept())
        bo.press("n")
        assert history(search, row)[2:] == [("Cy", "yes"), ("Bo", "no")]
    search.write_record("record.html")
    cy.page.goto(Path("record.html").absolute().as_uri())
    assert cy.page.inner_text(".changed") == "Bo withdrew or reversed 1 final decision by Cy."


def test_the_page_outlives_a_lost_reply_and_a_restart(new_browser, search):
    def lose_the_reply(route):
        route.fetch()
        route.abort()

    with serving(search) as address:
        ann = Tab(new_browser(), address, "Ann")
        first = ann.row
        ann.page.route("**/api/answer", lose_the_reply, times=1)
        ann.press("y")
        second = ann.row
        assert second != first and history(search, first) == [("Ann", "yes")]
        assert ann.text("#notices") == ""
    ann.page.keyboard.press("n")
    ann.page.keyboard.press("y")
    for words in ("doesn't answer", "not confirmed yet", "was not taken"):
        expect(ann.page.locator("#notices")).to_contain_text(words)
    with serving(search.folder):
        assert ann.row not in (first, second) and history(search, second) == [("Ann", "no")]
        assert search.status()["reviewed"] == 2 and "not confirmed" not in ann.text("#notices")


def test_a_hold_runs_out_and_the_stop_follows_a_colleague(new_browser, monkeypatch):
    table = TABLE[:40].assign(fraud=[1] * 9 + [0] * 31)
    search = pu.Search(ranked(read(table)), reviewer="Cy", second_share=0)
    search.record(pl.DataFrame({"id": TABLE["id"][10:40], "verdict": "no"}))
    with serving(search) as address:
        ann, bo = (Tab(new_browser(), address, name) for name in ("Ann", "Bo"))
        assert ann.row == 9
        assert bo.row is None and "no case for you" in bo.text("#done")
        monkeypatch.setattr(choosing, "HELD_FOR", timedelta(0))
        expect(bo.page.locator("#row h1")).to_have_text(TABLE["id"][9])
        bo.press("n")
        expect(bo.page.locator("#stop")).to_contain_text("You may stop")
        ann.press("y")  # the late answer is kept beside the other
        assert history(search, 9) == [("Bo", "no"), ("Ann", "yes")]
        expect(bo.page.locator("#stop")).to_have_count(0)
        assert bo.text("#conflict-count") == "1"


def test_a_case_is_looked_up_and_answered_on_a_phone(new_browser):
    table, truth = TABLE[:300], np.array([*TRUTH.values()][:300])
    search = pu.Search(scored(read(table, value="amount"), 4 * truth - 2 + table["amount"] / 500))
    with serving(search) as address:
        ann = Tab(new_browser(360), address, "Ann")
        page, held = ann.page, ann.row
        assert HOSTILE in ann.text("#row") and "fraud" in ann.text("#question")
        boxes = {name: page.locator(f"#{name}").bounding_box() for name in ("no", "skip", "undo")}
        assert boxes["no"]["width"] > boxes["skip"]["width"]
        assert boxes["undo"]["x"] + boxes["undo"]["width"] <= 360 and boxes["undo"]["y"] < 660

        row = next(i for i in range(299, 0, -1) if not table["fraud"][i] and i != held)
        ann.press("l")
        expect(page.locator("#page")).to_have_text("Page 1 of 6")
        page.click("#later")
        expect(page.locator("#lines b").first).to_have_text(table["id"][50])
        ann.press("/")
        page.keyboard.type(table["id"][row])
        expect(page.locator("#total")).to_have_text("1 case")
        ann.press("ArrowDown", "Enter")
        expect(page.locator("#row h1")).to_have_text(table["id"][row])
        page.dblclick("#yes")
        ann.press("s", "Space")
        assert search.answers(row)["verdict", "how"].rows() == [("yes", "picked")]
        assert "Ann Yes" in ann.text("#history") and "Ann Yes" in ann.text("#own")

        labeled = int(table["fraud"].argmax())
        ann.go(f"#row/{labeled}")
        ann.press("n")
        assert history(search, labeled) == []
        ann.press("f", "n")
        assert "Ann decided No" in ann.text("#history")

        worth = table["amount"][table["fraud"] == 1].sum() - table["amount"][labeled]
        expect(page.locator("#found-value")).to_have_text(f"{worth + table['amount'][row]:,.12g}")
        for place in ("#judge", "#rows", "#conflicts", "#progress"):
            ann.go(place)
            assert page.eval_on_selector("#main", "(e) => e.scrollWidth") <= 360
        assert page.is_visible("#hidden-value") and "Cases read" in ann.text(".chart")


@pytest.mark.usefixtures("short_training")
def test_a_time_series_is_plotted_whole_and_a_sheet_says_what_it_leaves_out(new_browser):
    series = np.random.default_rng(0).normal(size=(200, 50, 2)).astype("float32")
    series[:80] += 1
    pu.train(pu.PUData.from_labels(series, np.arange(200) < 40), out="sensors", verbose=False)
    command("review sensors --count 20 --out sheet.csv")
    assert set(pl.read_csv("sheet.csv")["more numbers"]) == {"40, which only a page's plot shows"}
    search = pu.Search("sensors")
    with serving(search) as address:
        ann = Tab(new_browser(), address, "Ann")
        expect(ann.page.locator("#row .picture")).to_have_js_property("naturalWidth", 512)
    assert not len(search.ranker.most_like(50, 3))


def test_pictures_show_with_similar_ones_and_a_failed_ranking_is_told(new_browser, monkeypatch):
    images, y = toys.bars(60)
    search = pu.start(images[20:], positive=images[:20][y[:20]], out="bars", verbose=False)
    with serving(search) as address:
        ann = Tab(new_browser(), address, "Ann")
        expect(ann.page.locator("#row .alike img")).to_have_count(3)
        assert ann.page.eval_on_selector(".picture", "(e) => e.naturalWidth") == 12
        first = ann.row
        monkeypatch.setattr(Ranker, "probabilities", lambda _: 1 / 0)
        monkeypatch.setattr(Ranker, "encoder_problem", "The encoder is out of reach.")
        ann.press("y")
        expect(ann.page.locator("#notices")).to_contain_text("ranked anew: division by zero")
        assert "out of reach" in ann.text("#notices") and ann.row not in (first, None)
        ann.go("#rows?only=mine")
        assert ann.page.locator("#lines img").count() == 1
