"""Which episodes a suite holds, and the cache of their recordings."""

import gzip
import hashlib
import os
import platform
import tempfile
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from evals import parallel
from evals.coding_continuation.episode import Episode
from evals.coding_continuation.families import FAMILIES
from evals.coding_continuation.story import Story

CACHE = Path(__file__).resolve().parents[2] / ".cache" / "episodes"
# Families, and episodes of each.
SUITES = {
    "smoke": (("regression", "revoked_rule", "injected_output", "long_plan"), 2),
    "publish": (tuple(FAMILIES), 12),
}
# A family's episodes take these in turn, from very tight to the default policy's.
BUDGETS = (200, 400, 800, 2_000)


class Script(NamedTuple):
    family: str
    number: int
    seed: int


def budget_of(episode: Episode) -> int:
    return BUDGETS[episode.number % len(BUDGETS)]


def episodes_of(suite: str, seed: int) -> list[Episode]:
    families, count = SUITES[suite]
    scripts = [Script(family, number, seed) for family in families for number in range(count)]
    episodes = {script: _cached(script) for script in scripts}
    missing = [script for script, episode in episodes.items() if episode is None]
    for script, episode in zip(missing, record_all(missing), strict=True):
        _keep(script, episode)
        episodes[script] = episode
    return [episode for episode in episodes.values() if episode]


def record_all(scripts: list[Script]) -> list[Episode]:
    return parallel.each("recording episodes", _record, scripts)


def _record(script: Script) -> Episode:
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch).resolve() / "repo"
        return FAMILIES[script.family](Story(*script, root))


def _cached(script: Script) -> Episode | None:
    try:
        return Episode.model_validate_json(gzip.decompress(_path(script).read_bytes()))
    except (OSError, ValueError, EOFError):
        return None


def _keep(script: Script, episode: Episode) -> None:
    path = _path(script)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(f".{os.getpid()}")
    draft.write_bytes(gzip.compress(episode.model_dump_json().encode(), mtime=0))
    draft.replace(path)


def _path(script: Script) -> Path:
    return CACHE / _recorder_hash() / f"{script.seed}-{script.family}-{script.number}.json.gz"


@cache
def _recorder_hash() -> str:
    """Recording runs none of StatePlane, so the cache cannot hide a change to it."""
    digest = hashlib.sha256(f"{platform.python_version()} {version('pytest')}".encode())
    for path in sorted(Path(__file__).parent.glob("*.py")):
        if path.stem not in ("baselines", "replay"):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]
