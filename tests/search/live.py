"""A live page on a port of its own, a reviewer who works in it, and papers to screen."""

import threading
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import uvicorn

import pu_keras as pu
from pu_keras.search.web.address import take_address
from pu_keras.search.web.server import create_app

CRITERIA = "Studies of what river otters eat"
OTTERS = "otters river diet fish spraint holt prey crayfish".split()  # noqa: SIM905
OTHERS = "steel bridge tax law wheat soil engine glass opera census rail harbour".split()  # noqa: SIM905


def write_papers(name, numbers, relevant):
    """A RIS file with a paper for each number. Its DOI ends with that number."""
    papers = []
    for number in numbers:
        random = np.random.default_rng(number)
        words = OTTERS + OTHERS[:2] if number in relevant else OTHERS
        title, abstract = (" ".join(random.choice(words, n)).capitalize() for n in (7, 40))
        papers.append(
            f"TY  - JOUR\nTI  - {title}\nAU  - Müller{number}, A.\nPY  - {1900 + number % 120}\n"
            f"JO  - Field Notes\nAB  - {abstract}.\nDO  - 10.5555/made.{number}\nER  - \n"
        )
    Path(name).write_text("\n".join(papers), "utf-8")
    return Path(name)


@contextmanager
def serving(search, port=0):
    """Serves a search or a folder as `review` does, but in a thread. It yields the address."""
    search = search if isinstance(search, pu.Search) else pu.Search(search)
    listener, token = take_address(search.folder, search.store.state.began, port)
    with listener:
        config = uvicorn.Config(create_app(search, token), log_config=None, ws="none")
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/?token={token}"
        finally:
            server.should_exit = True
            thread.join()


class Tab:
    """A browser's tab with the live page. It gives its reviewer's `name` if it is asked."""

    def __init__(self, context, address, name=None):
        self.page, self.errors = context.new_page(), []
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.goto(address)
        if name:
            self.page.fill("#name", name)
            self.page.keyboard.press("Enter")
        self.ready()

    def ready(self):
        self.page.wait_for_selector("body[aria-busy=false]")
        assert not self.errors
        return self.page

    def text(self, selector):
        return self.ready().inner_text(selector)

    @property
    def row(self):
        """The number of the row on show, or None."""
        shown = "(e) => e.offsetParent && Number(e.dataset.row)"
        return self.ready().eval_on_selector("#row", shown)

    def press(self, *keys):
        for key in keys:
            self.ready().keyboard.press(key)
        return self.ready()

    def go(self, place):
        """Goes to a place such as "#rows", and waits until it is shown."""
        self.ready().evaluate(
            """(place) => location.hash === place || new Promise((resolve) => {
                addEventListener("hashchange", () => resolve(), { once: true });
                location.hash = place;
            })""",
            place,
        )
        return self.ready()

    def download(self, selector):
        with self.page.expect_download() as download:
            self.page.click(selector)
        download.value.save_as(download.value.suggested_filename)
        return Path(download.value.suggested_filename).absolute()
