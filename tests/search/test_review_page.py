"""The one-file page, in a real browser."""

import json
import shutil
from pathlib import Path

import pytest
from claims import HOSTILE, TABLE, TRUTH, command, gather, ranked, read
from playwright.sync_api import expect

import pu_keras as pu

pytestmark = [
    pytest.mark.slow,
    pytest.mark.xdist_group("review"),
]


def opened(page, table=TABLE, **options):
    data = read(table, **options)
    path = pu.review(ranked(data), "sheet.html", count=12, data=data).absolute()
    page.goto(path.as_uri())
    return path


def test_the_page_takes_verdicts_and_its_command_trains_on_them(page, first, quick):
    shutil.copytree(first[1] / "model", "my model")
    command("review 'my model' --count 12 --out 'a sheet.html'")
    path = Path("a sheet.html").absolute()
    assert "probability" not in path.read_text()
    page.goto(path.as_uri())
    assert HOSTILE in page.inner_text("#row") and page.title() == "Review"
    assert "claims.csv" in page.inner_text("#question") and "fraud" in page.inner_text("#question")
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    assert page.locator("#undo").bounding_box()["y"] < 640
    skipped = page.inner_text("#row h1")
    for key in "syyu":
        page.keyboard.press(key)
    page.reload()
    assert page.inner_text("#status") == "2 of 12 done"
    page.click("#undo")
    while page.is_visible("#row"):
        page.keyboard.press("y" if TRUTH[page.inner_text("#row h1")] else "N")
    page.click("#again")
    assert page.inner_text("#row h1") == skipped
    page.click("#yes" if TRUTH[skipped] else "#no")
    with page.expect_download() as download:
        page.click("#finish")
    download.value.save_as(download.value.suggested_filename)
    data, verdicts = gather("a sheet-filled.csv", read())
    judged = verdicts.rounds[0].rows
    assert (verdicts.values[judged] > 0).tolist() == [TRUTH[name] for name in data.ids[judged]]
    command(page.inner_text("#command"))
    assert json.loads(Path("my model/report.json").read_text())["review"]["sampled"] == 12
    with pytest.raises(pu.PUError, match="press Download"):
        gather(path, read())


def test_one_action_gives_one_answer(page):
    opened(page)
    page.click("#yes")
    page.keyboard.press("Space")
    assert page.inner_text("#status") == "1 of 12 done"
    page.dblclick("#no")
    assert page.inner_text("#status") == "2 of 12 done"
    page.dispatch_event("body", "keydown", {"key": "н", "code": "KeyY"})
    page.focus("#no")
    for _ in range(6):  # the key is held
        page.keyboard.down("Enter")
    page.keyboard.up("Enter")
    page.click("#show-answers")
    assert page.locator("#lines .tag").all_inner_texts() == ["Yes", "No", "Yes", "No"]


def test_a_skip_a_reason_a_note_and_the_name_reach_the_ledger(page):
    search = pu.Search(ranked(read()))
    page.goto(pu.review(search.folder, "sheet.html", count=10).absolute().as_uri())
    names = []
    for keys in (["s"], ["p"], ["r", *"Too old", "Enter", "n"], ["1", "t", *"=1+1", "Escape", "n"]):
        names.append(page.inner_text("#row h1"))
        for key in keys:
            page.keyboard.press(key)
    for key in "yyyyyy":
        page.keyboard.press(key)
    page.fill("#name", "Ann")
    page.click("#again")
    assert page.inner_text("#row h1") == names[0] and "Skipped" in page.inner_text("#own")
    with page.expect_download() as download:
        page.click("#download")
    search.record(shutil.copy(download.value.path(), "filled.csv"))
    assert [search.answers(name)["reviewer", "verdict", "reason"].row(0) for name in names] == [
        ("Ann", "skipped", ""),
        ("Ann", "pending", ""),
        ("Ann", "no", "Too old"),
        ("Ann", "no", "Too old"),
    ]
    assert search.answers(names[3])["note"][0].endswith("=1+1")
    assert ',"=1+1"' not in Path("filled.csv").read_text("utf-8")


def test_answers_can_be_corrected_and_forgotten_and_a_copy_has_its_own(page):
    path = opened(page)
    name = page.inner_text("#row h1")
    for key in "ynn":
        page.keyboard.press(key)
    page.click("#show-answers")
    page.click("#lines button")
    assert page.inner_text("#row h1") == name
    page.keyboard.press("n")
    page.goto(Path(shutil.copy(path, "copy.html")).absolute().as_uri())
    assert page.inner_text("#status") == "0 of 12 done"
    page.goto(path.as_uri())
    page.click("#show-answers")
    assert page.locator("#lines button").all_inner_texts()[0].split() == [name, "No"]
    page.on("dialog", lambda dialog: dialog.accept())
    page.click("#restart")
    assert page.inner_text("#status") == "0 of 12 done"


def test_long_rows_are_readable_and_a_forgetful_browser_is_named_at_once(page):
    page.add_init_script("Storage.prototype.setItem = () => { throw new Error(); }")
    long_name = "amount_that_was_claimed_in_the_last_twelve_months_before_tax"
    opened(
        page,
        TABLE.rename(columns={"amount": long_name}).assign(note="word " * 900),
        kinds={"note": "text"},
    )
    assert page.locator("#unsaved").bounding_box()["y"] < 80
    assert all(cell.bounding_box()["height"] < 30 for cell in page.locator("dd").all())
    page.keyboard.press("PageDown")
    expect(page.locator("#main")).not_to_have_js_property("scrollTop", 0)
