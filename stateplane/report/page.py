"""One HTML file with its style, script and data inside."""

import base64
import hashlib
from importlib.resources import files
from string import Template
from typing import NamedTuple

from stateplane.report.data import page_data
from stateplane.report.texts import encoded
from stateplane_core.log.journal import Journal

# Each may use what the ones before it define.
_SCRIPTS = (
    *("data", "elements", "address", "texts", "failures", "problems", "summary", "timeline"),
    *("histories", "step", "state", "prompt", "detail", "list", "search", "main"),
)


class Page(NamedTuple):
    html: str
    # How many outputs, diffs and messages lost their middles to the size.
    shortened: int


def render_page(journal: Journal, most_bytes: int, *, outputs: bool) -> Page:
    style = _asset("page.css")
    script = "\n".join(['"use strict";', *(_asset(f"{name}.js") for name in _SCRIPTS)])
    policy = (
        f"default-src 'none'; script-src {_source(script)}; style-src {_source(style)}; "
        "img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )

    def page(data: str) -> str:
        template = Template(_asset("page.html"))
        return template.substitute(policy=policy, style=style, data=data, script=script)

    data = page_data(journal, most_bytes - len(page("").encode()), outputs=outputs)
    return Page(page(encoded(data)), sum(isinstance(text, tuple) for text in data["texts"]))


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


def _source(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
