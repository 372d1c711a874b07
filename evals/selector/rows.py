"""Validating the lab's exports, and joining them into one table of candidates."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, NamedTuple, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from evals.errors import EvalError
from evals.state_value.exports import TARGETS, TELEMETRY, TRAINING_ROWS
from evals.state_value.interventions import GROUPS
from evals.state_value.labels import Label

Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=0)]
Effect = Annotated[float, Field(ge=-2, le=2)]


def _known_group(group: str) -> str:
    if group not in GROUPS:
        raise ValueError(f"there is no group {group!r}")
    return group


class _Strict(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)


class _FeaturesV1(_Strict):
    request_match: Share
    failure_match: Share
    recency: Share
    place: Annotated[float, Field(ge=0)]


class TrainingRow(_Strict):
    episode: str
    line: Count
    group: Annotated[str, AfterValidator(_known_group)]
    features: _FeaturesV1
    token_cost: Annotated[int, Field(gt=0)]
    selected_in_base: bool
    selected_in_best: bool
    group_label: Label
    delta_fidelity: Effect | None
    delta_tokens: float | None


class TargetRow(_Strict):
    episode: str
    line: Count
    left_out: Effect
    at_budget: Effect
    alone: Effect
    meets: list[Count]


class _LineTelemetry(_Strict):
    heuristic: float
    required: bool = False
    crowding: Share
    prior: Share
    length: Share


class _TelemetryRow(_Strict):
    episode: str
    family: str
    budget: Count
    fidelity: list[float]
    tokens: list[Count]
    needs: list[str] = []
    lines: list[_LineTelemetry] = []


class Candidate(NamedTuple):
    row: TrainingRow
    targets: TargetRow
    # Schema v2, which holds all of v1.
    features: dict[str, float]
    heuristic: float
    required: bool


class Exported(NamedTuple):
    id: str
    family: str
    # The kind of each need.
    needs: list[str]
    candidates: list[Candidate]


_Row = TypeVar("_Row", bound=_Strict)
_LineRow = TypeVar("_LineRow", TrainingRow, TargetRow)


def joined(folder: Path) -> list[Exported]:
    rows = _by_line(folder / TRAINING_ROWS, TrainingRow)
    targets = _by_line(folder / TARGETS, TargetRow)
    episodes = []
    for episode in _read(folder / TELEMETRY, _TelemetryRow):
        candidates = []
        for number, line in enumerate(episode.lines):
            key = (episode.episode, number)
            for name, left in ((TRAINING_ROWS, rows), (TARGETS, targets)):
                if key not in left:
                    raise _malformed(folder / name, f"it has no row for {_named(key)}")
            row, target = rows.pop(key), targets.pop(key)
            if any(need >= len(episode.needs) for need in target.meets):
                raise _malformed(folder / TARGETS, f"{_named(key)} meets a need that is not listed")
            features = line.model_dump(exclude={"heuristic", "required"}) | dict(row.features)
            candidates.append(Candidate(row, target, features, line.heuristic, line.required))
        if candidates and not episode.needs:
            raise _malformed(folder / TELEMETRY, f"{episode.episode} has no needs")
        if candidates:
            episodes.append(Exported(episode.episode, episode.family, episode.needs, candidates))
    if unmatched := [*rows, *targets]:
        raise _malformed(folder / TELEMETRY, f"it says nothing of {_named(unmatched[0])}")
    if len({episode.family for episode in episodes}) < 2:
        raise _malformed(folder / TELEMETRY, "holding a family out takes at least two families")
    return episodes


def _by_line(path: Path, model: type[_LineRow]) -> dict[tuple[str, int], _LineRow]:
    rows: dict[tuple[str, int], _LineRow] = {}
    for row in _read(path, model):
        if (key := (row.episode, row.line)) in rows:
            raise _malformed(path, f"it has two rows for {_named(key)}")
        rows[key] = row
    return rows


def _read(path: Path, model: type[_Row]) -> Iterator[_Row]:
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except (OSError, ValueError) as error:
        raise _malformed(path, getattr(error, "strerror", None) or "it is not UTF-8") from None
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                yield model.model_validate_json(line)
        except ValidationError as error:
            problem = error.errors()[0]
            where = "".join(f", {part}" for part in problem["loc"])
            raise _malformed(path, f"line {number}{where}: {problem['msg']}") from None


def _named(key: tuple[str, int]) -> str:
    return f"candidate {key[1]} of {key[0]}"


def _malformed(path: Path, cause: str) -> EvalError:
    return EvalError(
        f"cannot use {path}: {cause}. "
        "Write it again with python -m evals.state_value.run --export-training-rows."
    )
