"""The live page's server: its address, its guards, and what it does with each request."""

import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest
from claims import TABLE, ranked, read, scored
from fastapi.testclient import TestClient
from live import serving

import pu_keras as pu
from pu_keras.search.pages import overview
from pu_keras.search.ranking import Ranker
from pu_keras.search.web.server import create_app, serve
from pu_keras.utils.sockets import bound


class Client(TestClient):
    def __init__(self, search):
        headers = {"x-token": "secret", "content-type": "application/json"}
        super().__init__(create_app(search, "secret"), "http://127.0.0.1:8000", headers=headers)

    def ask(self, path, reviewer="Ann", **content):
        return self.post(f"/api/{path}", content=json.dumps({"reviewer": reviewer} | content))

    def next(self, reviewer="Ann"):
        while "is_ranking" in (reply := self.ask("next", reviewer).json()):
            pass
        return reply["row"]

    def answer(self, shown, verdict, reviewer="Ann", **more):
        named = {"row": shown["row"], "seen": shown["seen"]}
        return self.ask("answer", reviewer, verdict=verdict, **named | more)


@pytest.fixture
def search():
    return pu.Search(ranked(read(TABLE[:300])), second_share=0)


@pytest.fixture
def client(search):
    return Client(search)


def verdicts(search, shown):
    return search.answers(shown["row"])["reviewer", "verdict"].rows()


def test_the_server_answers_only_its_own_page(client, search):
    row = client.next()
    given = {"reviewer": "Ann", "row": row["row"], "seen": 0, "verdict": "yes"}
    for other in (
        {"x-token": "guess"},
        {"origin": "null"},
        {"origin": "http://127.0.0.1:8001"},
        {"host": "example.test:8000"},
        {"host": "localhost.example.test"},
    ):
        assert client.post("/api/answer", json=given, headers=other).status_code == 403
    assert client.post("/api/answer", json=given | {"note": "x" * 70_000}).status_code == 403
    refused = client.get("/?token=guess")
    assert refused.status_code == 403 and "secret" not in refused.text and "<h1>" in refused.text
    assert client.get("/static/templates/live.html").status_code == 404
    assert "default-src 'none'" in client.get("/?token=secret").headers["content-security-policy"]
    assert verdicts(search, row) == []
    assert client.post("/api/answer", json=given, headers={"host": "localhost"}).is_success
    assert verdicts(search, row) == [("Ann", "yes")]


@pytest.mark.parametrize(
    ("wrong", "named"),
    [
        ({"row": float("nan")}, "`row`"),
        ({"row": 10**6}, "1000000"),
        ({"note": "\ud800"}, "`note`"),
        ({"reason": "\udc00"}, "`reason`"),
        ({"reviewer": "\ud800"}, "`reviewer`"),
        ({"reviewer": " "}, "`reviewer`"),
        ({"verdict": "1"}, "`verdict`"),
        ({"verdict": "skipped", "final": True}, "final decision"),
    ],
)
def test_a_bad_request_gets_one_message_and_changes_nothing(client, search, wrong, named):
    reply = client.ask("answer", **{"row": 0, "seen": 0, "verdict": "yes"} | wrong)
    assert reply.is_client_error and named in reply.json()["error"]
    assert search.reviewers().is_empty()


def test_a_repeated_answer_is_harmless_and_none_is_replaced_unseen(client, search):
    row = client.next()
    for _ in range(2):
        assert client.answer(row, "yes", note="Sure").json() == {"unseen": None}
    assert client.answer(row, "no").json()["unseen"]["verdict"] == "yes"
    assert client.answer(row, "withdrawn").json()["unseen"]["note"] == "Sure"
    assert client.answer(row, "no", "Bo").json() == {"unseen": None}  # that replaces nothing
    assert client.answer(row, "no", "Cy", seen=1, final=True).json()["unseen"]["reviewer"] == "Bo"
    assert verdicts(search, row) == [("Ann", "yes"), ("Bo", "no")]
    assert client.answer(row, "no", "Cy", seen=2, final=True).json() == {"unseen": None}
    assert client.answer(row, "yes", "Di", seen=2, final=True).json()["unseen"]["final"]
    assert search.find(only="excluded")["row"].to_list() == [row["row"]]


def test_only_a_final_decision_overrules_a_label(client, search):
    labeled, found = {"row": search.find(only="found")["row"][0], "seen": 0}, search.status()
    assert "final decision" in client.answer(labeled, "no").json()["error"]
    assert client.answer(labeled, "no", final=True).is_success
    assert search.status()["found"] == found["found"] - 1


def test_a_second_opinion_is_given_blind(search):
    client = Client(pu.Search(search.folder, second_share=1))
    first = client.next()
    client.answer(first, "no", note="Only Ann knows")
    assert client.next("Bo") == first | {"seen": 1}


def test_a_full_disk_gives_one_message_and_the_answer_can_be_given_later(
    client, search, monkeypatch
):
    row, connect = client.next(), sqlite3.connect

    def on_a_full_disk(*arguments, **options):
        database = connect(*arguments, **options)
        database.execute("PRAGMA max_page_count = 1")
        return database

    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", on_a_full_disk)
        error = client.answer(row, "yes", note="long " * 990).json()["error"]
    assert "can't be written" in error and "full" in error and verdicts(search, row) == []
    assert client.answer(row, "yes").json() == {"unseen": None}
    assert verdicts(search, row) == [("Ann", "yes")]


def test_an_answer_waits_for_neither_the_ranking_nor_the_figures(client, search, monkeypatch):
    row, go_on, begun = client.next(), threading.Event(), threading.Semaphore(0)

    def held_up(function, store_of):
        def later(first, *rest):
            with store_of(first).reading():
                begun.release()
                assert go_on.wait(60)
                return function(first, *rest)

        return later

    monkeypatch.setattr(overview, "status_of", held_up(overview.status_of, lambda store: store))
    ranking = held_up(Ranker.probabilities, lambda _: search.store)
    monkeypatch.setattr(Ranker, "probabilities", ranking)
    client.answer(row, "yes")
    with ThreadPoolExecutor() as pool:
        figures = pool.submit(client.ask, "progress")
        assert begun.acquire(timeout=60) and begun.acquire(timeout=60)
        for _ in range(2):
            assert client.answer(client.next(), "no").is_success
        assert not figures.done()
        go_on.set()
        assert figures.result().json()["progress"]["status"]["reviewed"] == 1


def test_a_page_never_answers_into_a_search_that_took_its_folder(client, search):
    row = client.next()
    scored(read(TABLE[300:600]), range(300), search.folder)
    assert "another search" in client.answer(row, "yes").json()["error"]


def test_the_address_stays_and_a_copy_of_the_folder_gives_no_access(search, monkeypatch, capsys):
    def address_of(folder, port=0):
        with serving(folder, port) as address:
            return httpx.URL(address)

    first, key = address_of(search), Path(os.environ["XDG_STATE_HOME"], "pu-keras", "page.key")
    token = first.params["token"]
    assert address_of(search) == first and key.stat().st_mode & 0o777 == 0o600
    files = [path.read_bytes() for path in search.folder.rglob("*") if path.is_file()]
    assert not any(token.encode() in file or key.read_bytes() in file for file in files)
    assert address_of(shutil.copytree(search.folder, "copy")).params["token"] != token
    with bound("127.0.0.1", first.port) as taken:
        taken.listen()
        other = address_of(search)
    assert other.port != first.port and other.params["token"] == token
    assert address_of(search) == first and address_of(search, other.port) == other
    assert address_of(search) == other
    with monkeypatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(Path("another user").absolute()))
        assert address_of(search).params["token"] != token
        patch.setenv("XDG_STATE_HOME", str(key))  # nothing can be kept there
        assert address_of(search) != address_of(search)
        assert "address will change" in capsys.readouterr().err
    (search.folder / ".page.json").unlink()
    assert address_of(search).params["token"] != token


def test_an_old_folder_without_its_rows_gets_a_record_and_no_page():
    fixture = Path(__file__).parent.parent / "fixtures" / "format-3" / "reviewed"
    search = pu.Search(shutil.copytree(fixture, "old"))
    search.write_record("record.html")
    assert 'id="flow-read">60<' in Path("record.html").read_text("utf-8")
    with pytest.raises(pu.PUError, match="once more"):
        serve(search, 0)


@pytest.mark.slow
def test_the_command_serves_at_its_last_address_and_stops_cleanly(search):
    with serving(search) as address:
        pass
    line = [sys.executable, "-c", "from pu_keras.cli import main; main()", "review", search.folder]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert address in process.stderr.readline()
            assert "Who is reviewing?" in httpx.get(address, timeout=60, trust_env=False).text
        finally:
            process.send_signal(signal.SIGTERM)
        assert process.stderr.read().startswith("Stopped.") and process.wait() == 0
