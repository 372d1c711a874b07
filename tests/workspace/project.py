"""A real repository, and a session that is told of each command that runs in it."""

import os
import subprocess

from stateplane import StatePlaneSession
from stateplane_core.events.payloads import FileChanged
from stateplane_core.session import engine_of

COMMIT = "git add -A; git commit -qm next"
# It changes nothing, but might for all that its words tell.
LOOK = "eval :"


def shell(folder, script):
    names = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_EDITOR": ":"}
    for role in ("AUTHOR", "COMMITTER"):
        names |= {f"GIT_{role}_NAME": "test", f"GIT_{role}_EMAIL": "test@example.com"}
    return subprocess.check_output(["bash", "-ec", script], cwd=folder, env=os.environ | names)


class Project:
    """Each call opens the session anew, as a hook does, so nothing is known but from the log."""

    def __init__(self, folder, setup="", protects=("tests/**",)):
        self.root, self.theirs, self.store = folder / "work", folder / "theirs", folder / "state.db"
        shell(
            folder,
            f"""git init -qb main theirs; cd theirs; mkdir tests
            seq 20 > a.py; seq 20 > tests/t.py; seq 21 40 > tests/u.py; {COMMIT}
            git clone -q . ../work; cd ../work; {setup}""",
        )
        with self.open() as session:
            session.record_user_constraint("keep", text="Leave them.", protects=protects)
            engine_of(session).recorder.sync_disk()

    def open(self):
        return StatePlaneSession.local(self.store, workspace=self.root)

    def others_commit(self, script):
        shell(self.theirs, f"{script}; {COMMIT}")

    def run(self, *commands):
        for command in commands:
            shell(self.root, command)
            with self.open() as session:
                session.record_tool_call("bash", {"command": command}, "")
                self.state = session.state()
        return self

    @property
    def files(self):
        return {
            file.path: (file.change, file.added_lines, file.removed_lines)
            for file in self.state.touched_files
        }

    @property
    def violations(self):
        return sorted(violation.path for violation in self.state.violations)

    def diffs(self):
        with self.open() as session:
            return diffs_of(session)


def diffs_of(session):
    journal = engine_of(session).journal
    patches = [e.payload for e in journal.events() if isinstance(e.payload, FileChanged)]
    return [(patch.path, patch.diff and journal.blob(patch.diff)) for patch in patches]
