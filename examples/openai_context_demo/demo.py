"""The shortest path: record a goal and a rule, then prepare one OpenAI request. Nothing is sent."""

import json
import tempfile
from pathlib import Path

from stateplane import StatePlaneSession


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        StatePlaneSession.local(Path(folder, "state.db"), workspace=None) as session,
    ):
        session.record_goal("Add a --json flag to the export command")
        session.record_user_constraint(key="dependencies", text="Add no new dependency.")
        session.observe("The export command is in app/export.py.")
        request = session.prepare_openai_request(
            model="gpt-5-mini",
            instructions="You maintain a small Python project.",
            user_input="Where would you start?",
        )
    # To send it: openai.OpenAI().responses.create(**request)
    print(json.dumps(request, indent=2))


if __name__ == "__main__":
    main()
