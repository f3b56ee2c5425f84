"""The live page's server, and the page in a real browser."""

import shutil
import threading

import polars as pl
import pytest
import uvicorn
from claims import HOSTILE, TRUTH
from fastapi.testclient import TestClient

import pu_keras as pu
from pu_keras.search.web.server import create_app
from pu_keras.utils.sockets import bound

pytestmark = pytest.mark.xdist_group("review")


@pytest.fixture
def app(first):
    shutil.copytree(first[1] / "model", "model")
    return create_app(pu.Search("model", second_share=0), "secret")


@pytest.fixture
def address(app):
    with bound("127.0.0.1", 0) as listener:
        listener.listen()
        server = uvicorn.Server(uvicorn.Config(app, log_config=None))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/?token=secret"
        server.should_exit = True
        thread.join()


def answers():
    pu.Search("model").write_ledger("ledger.csv", overwrite=True)
    return pl.read_csv("ledger.csv").filter(pl.col("event") != "offered")["id", "event"].rows()


def test_the_server_answers_only_its_own_page(app):
    client, own = TestClient(app, "http://127.0.0.1:8000"), {"x-token": "secret"}
    row = client.post("/next", json={"reviewer": "a"}, headers=own).json()[0]
    given = {"reviewer": "a", "row": row["row"], "id": row["id"], "verdict": "yes"}
    for other in ({"x-token": "guess"}, {"origin": "null"}, {"host": "example.test:8000"}):
        assert client.post("/answer", json=given, headers=own | other).status_code == 403
    assert client.get("/").status_code == 403 and "secret" not in client.get("/").text
    assert client.post("/answer", json=given | {"id": "x"}, headers=own).status_code == 409
    assert client.post("/answer", json=given | {"verdict": "1"}, headers=own).status_code == 422
    assert answers() == []
    assert client.post("/answer", json=given, headers=own).is_success
    assert answers() == [(row["id"], "yes")]


@pytest.mark.slow
def test_two_people_judge_by_keyboard_and_mouse_and_correct_an_answer(address, page, browser):
    def title(on=page):
        on.wait_for_selector("body[aria-busy=false] #row h1")
        return on.inner_text("#row h1")

    page.goto(address)
    colleague = browser.new_page()
    colleague.goto(address)
    first = title()
    assert title(colleague) != first and HOSTILE in page.inner_text("#row")
    colleague.close()
    assert "claims.csv" in page.inner_text("#question") and "chance" not in page.inner_text("#row")
    page.keyboard.press("p")
    second = title()
    page.dblclick("#yes" if TRUTH[second] else "#no")
    page.keyboard.press("Space")
    assert title() not in (first, second)
    assert answers() == [(first, "pending"), (second, "yes" if TRUTH[second] else "no")]
    page.wait_for_selector("#status:has-text('1 read')")
    assert "Don't stop yet" in page.inner_text("#sentences")
    assert page.evaluate("document.documentElement.scrollWidth") <= 340

    page.reload()
    title()
    page.click("#list")
    page.click(f"#answers button:has-text('{first}: pending')")
    assert title() == first
    page.keyboard.press("n")
    title()
    page.keyboard.press("u")
    assert title() == first and answers()[-1] == (first, "no")
    page.route("**/answer", lambda route: route.abort())
    page.keyboard.press("y")
    assert title() == first and "was not saved" in page.inner_text("#unsaved")
