"""`report.html`: one self-contained page, in which users' text stays text."""

import base64
import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jinja2
import numpy as np
from markupsafe import Markup, escape
from matplotlib.figure import Figure

from pu_keras.estimates import wording
from pu_keras.estimates.posterior import Posterior
from pu_keras.report import plots
from pu_keras.report.suspects import Suspect


class Plot(NamedTuple):
    title: str
    caption: str
    figure: Figure


@dataclass(frozen=True)
class Page:
    """What the page says beside `report.json`. Text between backticks is set as code.

    Attributes:
        verdict: The sentences of the report's verdict. The first is the headline.
        steps: What to do next.
        posterior: That of the suspects.
        words: The words that raise scores most.
        missed: Pictures of positives that are unlike the labeled ones.
        unknown: The metrics that the data can't tell.
        shows_chances: Whether each suspect's chance stands beside it.
    """

    title: str
    verdict: list[str]
    steps: list[str]
    posterior: Posterior
    suspects: list[Suspect]
    about_suspects: str
    about_figures: str
    assumptions: list[str]
    details_title: str
    details: dict[str, Any]
    words: list[str] = field(default_factory=list)
    missed: list[np.ndarray] = field(default_factory=list)
    unknown: tuple[str, ...] = ()
    shows_chances: bool = True
    quality_plots: list[Plot] = field(default_factory=list)
    detail_plots: list[Plot] = field(default_factory=list)

    def render(self, report: dict[str, Any]) -> str:
        environment = jinja2.Environment(
            loader=jinja2.PackageLoader("pu_keras.report"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
        )
        environment.filters |= {
            "percent": wording.percent,
            "rough": wording.rough,
            "count": wording.count,
            "money": wording.money,
            "with_code": _with_code,
            "plot_url": lambda figure: _data_url(plots.png(figure)),
            "picture_url": _picture_url,
            "effort_plot": plots.effort,
        }
        return environment.get_template("report.html").render(report=report, page=self)


def _with_code(text: str) -> Markup:
    """Escapes `text`, sets what stands between backticks as code, and keeps each flag whole."""
    html = re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text)))
    return Markup(
        re.sub(r"(?<![\w-])--[a-z][a-z-]{1,20}", r'<span class="flag">\g<0></span>', html)
    )


def _picture_url(pixels: np.ndarray) -> str:
    return _data_url(plots.thumbnail(pixels))


def _data_url(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode()
