"""Other people's data, read in place from beside the checkout."""

import json
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[1]
SHARED = REPOSITORY.parent / "shared"
TRAJECTORIES = SHARED / "data" / "trajectories"
JUNIT = SHARED / "data" / "junit"

needs_shared_data = pytest.mark.skipif(
    not (TRAJECTORIES.is_dir() and JUNIT.is_dir()),
    reason="the real agent runs and reports are not in ../shared/data",
)


def trajectory_paths():
    return sorted(TRAJECTORIES.glob("*.json"))


def messages_in(path):
    return json.loads(path.read_text(encoding="utf-8"))["messages"]
