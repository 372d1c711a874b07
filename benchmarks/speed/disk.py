"""The size of a store that holds real agents' runs, with a prompt for each model call."""

from benchmarks.speed.bench import Bench, Row, Unavailable, require
from stateplane import StatePlaneSession
from tests.shared_data import messages_in, trajectory_paths


def measure(bench: Bench) -> list[Row]:
    if not (runs := trajectory_paths()):
        raise Unavailable("the real agent runs are not in ../shared/data")
    folder = bench.folder("disk")
    for run in runs:
        messages = messages_in(run)
        turns = [at for at, message in enumerate(messages) if message["role"] == "assistant"]
        with StatePlaneSession.local(
            folder / "state.db", session_id=run.stem, workspace=None
        ) as session:
            for end in (*turns, len(messages)):
                session.prepare_messages(messages[:end])
            require(session.state().usage.prompts >= len(turns), f"every prompt of {run.name}")
    stored, transcripts = (
        [sum(file.stat().st_size for file in files) / 10**6] for files in (folder.iterdir(), runs)
    )
    work = f"Disk, for {len(runs)} real runs"
    return [Row(work, "Their transcripts", stored, transcripts, "MB", at_most=1.5)]
