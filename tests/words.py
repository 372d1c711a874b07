"""What a session remembers of who said what."""

from stateplane_core.session import engine_of

ASKED = "Add CSV export. Never add a dependency."
LEFT = "Left to do: quoting of embedded newlines."


def _said(session, kind):
    journal = engine_of(session).settled()
    return [(e, journal.blob(e.payload.text)) for e in journal.events() if e.type == kind]


def requests(session):
    return [text for _, text in _said(session, "user_said")]


def answers(session):
    """To the user, and so without a sub-agent's."""
    said = _said(session, "agent_said")
    return [text for e, text in said if e.payload.kind == "answer" and not e.sub_agent]


def plan_titles(session):
    return [subtask.title for subtask in session.state().subtasks]
