"""Fills the templates. A page that is one file gets its styles and scripts inside it."""

import base64
import hashlib
import re
from functools import cache
from importlib import resources
from typing import Any

from pu_keras.estimates.wording import money
from pu_keras.utils.wording import counted


def render(template: str, **values: Any) -> str:
    """A template with its `values`, which are all escaped."""
    return str(_environment().get_template(template).render(values))


def render_alone(template: str, styles: list[str], scripts: list[str], **values: Any) -> str:
    """A page that needs no other file, and whose policy lets it run only these `scripts`.

    A browser loads no module from the disk. So the modules are joined, each after those that it
    imports, and without their lines of imports.
    """
    style = "".join(asset(f"styles/{name}.css") for name in styles)
    script = "".join(asset(f"scripts/{name}.js") for name in scripts)
    script = re.sub(r"^import .*;\n|^export ", "", script, flags=re.MULTILINE)
    policy = f"default-src 'none'; base-uri 'none'; img-src data:; style-src {_hash(style)}"
    policy += f"; script-src {_hash(script)}" if script else ""
    return render(template, style=style, script=script, policy=policy, **values)


def asset(name: str) -> str:
    """The text of a file in this package, such as "styles/base.css"."""
    return resources.files(__package__).joinpath(name).read_text("utf-8")


def asset_names() -> list[str]:
    """All styles and scripts."""
    root = resources.files(__package__)
    return [
        f"{folder}/{file.name}"
        for folder in ("styles", "scripts", "scripts/live")
        for file in root.joinpath(folder).iterdir()
        if file.name.endswith((".css", ".js"))
    ]


@cache
def _environment() -> Any:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(str(__package__)),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters.update(counted=counted, number="{:,}".format, money=money)
    return environment


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
