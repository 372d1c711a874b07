"""One HTML file with its style, script and data inside."""

import base64
import hashlib
import json
from importlib.resources import files
from string import Template

from stateplane.report.data import page_data
from stateplane_core.log.journal import Journal

# Each may use what the ones before it define.
_SCRIPTS = ("base.js", "summary.js", "charts.js", "list.js", "detail.js", "main.js")


def render_page(journal: Journal) -> str:
    style = _asset("page.css")
    script = "\n".join(['"use strict";', *map(_asset, _SCRIPTS)])
    policy = (
        f"default-src 'none'; script-src {_source(script)}; style-src {_source(style)}; "
        "img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    data = json.dumps(page_data(journal), separators=(",", ":"), ensure_ascii=False)
    # Without a "<", no recorded text can end the element that holds it.
    data = data.replace("<", "\\u003c")
    page = Template(_asset("page.html"))
    return page.substitute(policy=policy, style=style, data=data, script=script)


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


def _source(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
