"""A third adapter, for a made-up format, written from `adapter_api` alone."""

import ast
import json
from pathlib import Path
from typing import NamedTuple

import pytest

from stateplane_core import adapter_api as api


class Card(NamedTuple):
    kind: str
    text: str
    ticket: str = ""
    form: dict | None = None


class Cards:
    def plain(self, card):
        return list(card)

    def read(self, card):
        if card.kind == "order":
            return api.Item("assistant", calls=(api.Call(card.ticket, card.text, card.form),))
        if card.kind in ("done", "botched"):
            result = api.Result(card.ticket, card.text, failed=card.kind == "botched")
            return api.Item("tool", results=(result,))
        return api.Item("user", card.text)

    def block(self, text):
        return Card("wish", text)

    def with_results(self, card, texts):
        return card._replace(text=texts[0])

    def with_arguments(self, card, arguments):
        return card._replace(form=json.loads(arguments[0]))

    def without_thinking(self, card):
        return card

    without_attachments = without_results = without_thinking


def run_agent(session, orders, work):
    """Gives the framework's own history, and each request that the model was sent."""
    host, codec = api.host_of(session), Cards()
    ours = {tool.name: tool for tool in api.tools_for(session)}
    history, requests = [Card("wish", "Fix the parser.")], []
    for number, (name, form) in enumerate(orders):
        requests.append(host.prepare(history, codec).messages)
        if refusal := host.refusal(name, form):
            text, failed = refusal, True
        else:
            with host.wired():
                is_ours = name in ours
                text, failed = api.run_tool(ours[name], session, form) if is_ours else work(form)
        order = Card("order", name, f"t{number}", form)
        reply = Card("botched" if failed else "done", text, order.ticket)
        host.record_answered(codec.read(order).calls, codec.read(reply).results)
        history += [order, reply]
    return history, requests


def listing(form):
    return "\n".join(f"line {number} from {form['command']}" for number in range(40)), False


def test_a_third_adapter_records_cuts_and_recalls(open_session):
    session = open_session(history_tokens=500)
    orders = [
        ("stateplane_record_decision", {"title": "Keep the old grammar"}),
        *(("shell", {"command": f"ls folder{number}"}) for number in range(12)),
        ("stateplane_recall", {"query": "folder0"}),
        ("shell", {"command": "ls last"}),
    ]
    history, requests = run_agent(session, orders, listing)

    last = requests[-1]
    assert all(isinstance(card, Card) for card in last)
    assert last[0] is history[0]
    assert history[4] not in last
    assert any("Keep the old grammar" in card.text.partition("STATEPLANE ")[2] for card in last)
    assert "from ls folder0" in history[-3].text
    assert not any(api.is_block(card.text) for card in history)
    summaries = [action.summary for action in session.state().actions]
    assert summaries.count("ls folder11") == summaries.count("ls last") == 1


def test_a_third_adapter_refuses_an_edit_and_flags_a_bad_call(open_session):
    session = open_session()
    session.record_user_constraint("scope", text="Do not edit tests.", protects=["tests/**"])
    orders = [
        ("write_file", {"file_path": "tests/test_a.py", "content": ""}),
        ("stateplane_record_decision", {}),
    ]
    _, _, edit, _, decision = run_agent(session, orders, listing)[0]
    assert edit.kind == decision.kind == "botched"
    assert "Do not edit tests." in edit.text
    assert "title" in decision.text


def test_a_result_that_cannot_be_joined_to_its_call_only_warns(open_session):
    host = api.host_of(open_session())
    with pytest.warns(RuntimeWarning, match="The agent goes on"):
        assert not host.record_answered([api.Call("a", None, {})], [api.Result("a", "hi")])


def test_adapters_import_the_door_alone():
    imported = set()
    for file in (Path(__file__).parents[1] / "adapters").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.ImportFrom):
                imported |= {f"{node.module}.{alias.name}" for alias in node.names}
            elif isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names}
    from_core = {name for name in imported if name.startswith("stateplane_core")}
    assert from_core
    assert from_core <= {f"{api.__name__}.{name}" for name in api.__all__}
