"""The session that users hold."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from types import EllipsisType
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import JsonValue

from stateplane_core.base.errors import InvalidInputError
from stateplane_core.base.locks import holding_off_forks
from stateplane_core.base.warn import warn
from stateplane_core.context.build import current_context
from stateplane_core.context.policy import StatePlaneContextPolicy
from stateplane_core.context.receipt import Context
from stateplane_core.engine import Engine
from stateplane_core.engine import arguments as checked
from stateplane_core.engine.direct import DirectCall
from stateplane_core.events import payloads as p
from stateplane_core.log.recall import recall
from stateplane_core.state.diff import StateDiff, diff
from stateplane_core.state.records import State

if TYPE_CHECKING:
    from stateplane_core.engine.host import Host

PathLike = str | os.PathLike[str]


@holding_off_forks
class StatePlaneSession:
    """One agent task's log and state. Safe to share between threads and asyncio tasks.

    Every call that writes returns the number of its last event.
    """

    def __init__(self, engine: Engine) -> None:
        """Use `local` or `connect`."""
        if not isinstance(engine, Engine):
            raise InvalidInputError("open a session with StatePlaneSession.local() or .connect()")
        self._engine = engine

    @classmethod
    def local(
        cls,
        path: PathLike | None = None,
        *,
        session_id: str = "default",
        token_budget: int | None = None,
        policy: StatePlaneContextPolicy | None = None,
        workspace: PathLike | EllipsisType | None = ...,
        workspace_id: str | None = None,
        plugins: Sequence[object] = (),
    ) -> Self:
        """Open a session in a SQLite file, by default the repository's `.stateplane/state.db`.

        `workspace` is the folder that the agent edits: by default the current repository, and None
        where its files are not on this machine. `plugins` teach StatePlane your own tools.
        """
        file, policy = checked.store_path(path), checked.session_policy(policy, token_budget)
        return cls(checked.opened(file, session_id, policy, workspace, workspace_id, plugins))

    @classmethod
    def connect(
        cls,
        url: str,
        *,
        session_id: str = "default",
        token_budget: int | None = None,
        policy: StatePlaneContextPolicy | None = None,
        workspace: PathLike | EllipsisType | None = ...,
        workspace_id: str | None = None,
        plugins: Sequence[object] = (),
    ) -> Self:
        """Open a session on a PostgreSQL server. The options are those of `local`."""
        url, policy = checked.server_url(url), checked.session_policy(policy, token_budget)
        return cls(checked.opened(url, session_id, policy, workspace, workspace_id, plugins))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        journal = self._engine.journal
        return f"<StatePlaneSession {journal.session_id!r} in {journal.store.label}>"

    @cached_property
    def _host(self) -> "Host":
        # Commands that only read start faster without it.
        from stateplane_core.engine.host import Host

        return Host(self._engine)

    def close(self) -> None:
        self._engine.close()

    def record_goal(self, title: str, description: str = "", *, run_id: str | None = None) -> int:
        call = DirectCall(self._engine, "record_goal", run_id)
        return call.add(p.GoalSet, title=title, description=description)

    def complete_goal(self, title: str, *, run_id: str | None = None) -> int:
        return DirectCall(self._engine, "complete_goal", run_id).end(p.GoalCompleted, title)

    def record_user_constraint(
        self,
        key: str,
        value: JsonValue = None,
        text: str | None = None,
        *,
        strength: Literal["hard", "soft"] = "hard",
        protects: Sequence[str] = (),
        allow_new: bool = False,
        run_id: str | None = None,
    ) -> int:
        """Set a rule, replacing any with this key. `protects` are globs that may not change.

        With `allow_new`, files may still be added there.
        """
        return DirectCall(self._engine, "record_user_constraint", run_id).constraint(
            key=key,
            value=value,
            text=text,
            strength=strength,
            protects=protects,
            allow_new=allow_new,
        )

    def revoke_constraint(self, key: str, *, run_id: str | None = None) -> int:
        return DirectCall(self._engine, "revoke_constraint", run_id).end(p.ConstraintRevoked, key)

    def record_test_run(
        self,
        command: str,
        exit_code: int | None = None,
        *,
        framework: str = "pytest",
        failures: Sequence[Mapping[str, Any]] = (),
        passed: Sequence[str] | None = None,
        run_id: str | None = None,
    ) -> int:
        """Without `passed`, the command's targets decide which open failures the run resolves.

        A failure has `test_id`, and may have `file`, `name`, `error_type`, `message`, `location`.
        """
        return DirectCall(self._engine, "record_test_run", run_id).test_run(
            command=command,
            exit_code=exit_code,
            framework=framework,
            failures=failures,
            passed=passed,
        )

    def record_file_patch(
        self,
        path: PathLike,
        summary: str = "",
        *,
        before_hash: str | None = None,
        after_hash: str | None = None,
        added_lines: int | None = None,
        removed_lines: int | None = None,
        run_id: str | None = None,
    ) -> int:
        return DirectCall(self._engine, "record_file_patch", run_id).file_patch(
            path,
            summary=summary,
            before_hash=before_hash,
            after_hash=after_hash,
            added_lines=added_lines,
            removed_lines=removed_lines,
        )

    def record_decision(
        self,
        title: str,
        rationale: str = "",
        *,
        applies_to: Sequence[str] = (),
        supersedes: str | None = None,
        run_id: str | None = None,
    ) -> int:
        return DirectCall(self._engine, "record_decision", run_id).decision(
            title=title, rationale=rationale, applies_to=applies_to, supersedes=supersedes
        )

    def record_procedure(
        self,
        name: str,
        command: str,
        description: str = "",
        *,
        success_count: int = 0,
        run_id: str | None = None,
    ) -> int:
        return DirectCall(self._engine, "record_procedure", run_id).add(
            p.ProcedureSet,
            name=name,
            command=command,
            description=description,
            success_count=success_count,
        )

    def record_subtasks(
        self, subtasks: Sequence[Mapping[str, str]], *, run_id: str | None = None
    ) -> int:
        """Replace the plan. Each has a `title`, and a `status`: pending, in_progress or done."""
        return DirectCall(self._engine, "record_subtasks", run_id).add(p.PlanSet, subtasks=subtasks)

    def record_risk(
        self,
        title: str,
        description: str = "",
        *,
        severity: Literal["low", "medium", "high", "critical"] = "medium",
        status: Literal["open", "quarantined", "resolved"] = "open",
        run_id: str | None = None,
    ) -> int:
        """A quarantined risk is counted in the context, and its text stays out."""
        return DirectCall(self._engine, "record_risk", run_id).risk(
            title=title, description=description, severity=severity, status=status
        )

    def release_risk(self, id: str, *, run_id: str | None = None) -> int:
        """Let the model see quarantined lines. The id is in their marker and in the receipt."""
        return DirectCall(self._engine, "release_risk", run_id).end(p.RiskReleased, id)

    def dismiss(self, item: str, *, run_id: str | None = None) -> int:
        """Take a failure, error, violation, file or risk out of the state, until new evidence.

        `item` is its test id, command, path or title. "file:" and the like in front narrow it.
        """
        return DirectCall(self._engine, "dismiss", run_id).dismiss(checked.text("item", item))

    def record_tool_call(
        self,
        name: str,
        arguments: Mapping[str, Any] | str | None,
        output: object,
        call_id: str | None = None,
        exit_code: int | None = None,
        failed: bool = False,
        *,
        run_id: str | None = None,
    ) -> int:
        """The same `call_id` with the same output counts once."""
        return DirectCall(self._engine, "record_tool_call", run_id).tool_call(
            arguments, output, name=name, call_id=call_id, exit_code=exit_code, failed=failed
        )

    def observe(self, text: str, *, run_id: str | None = None) -> int:
        """Record plain text. It has a tool's authority, so it is never a rule."""
        return DirectCall(self._engine, "observe", run_id).observation(text)

    def state(self, at: int | None = None) -> State:
        """The state now, or after the event with this number."""
        return self._engine.settled().state(checked.event_number(at))

    def diff(self, start: int, end: int | None = None) -> StateDiff:
        return diff(*checked.in_order(self.state(start), self.state(end)))

    def context(
        self, query: str | None = None, policy: StatePlaneContextPolicy | None = None
    ) -> Context:
        """The block that a model would get, with its receipt. It records nothing."""
        policy = checked.call_policy(policy, self._engine.policy)
        query = checked.text("query", query, default="")
        context = current_context(self._engine.settled(), policy, query)
        for warning in context.receipt.warnings:
            warn(warning)
        return context

    def recall(self, query: str, page: int | None = None) -> str:
        """The stored tool output with this id, or the passages that match these words."""
        return recall(self._engine.settled(), query, screen=self._engine.policy.screen, page=page)

    def prepare_openai_request(
        self, model: str, instructions: str, user_input: str, run_id: str | None = None
    ) -> dict[str, Any]:
        """Arguments for `client.responses.create`, with the state in place of a transcript."""
        request = {
            "model": checked.text("model", model),
            "instructions": checked.text("instructions", instructions),
        }
        user_input = checked.text("user_input", user_input)
        run_id = checked.text("run_id", run_id, default="") or None
        return {**request, "input": self._host.prepare_single(user_input, run_id)}

    def prepare_messages(self, messages: Sequence[Any]) -> list[Any]:
        """Record a transcript's new tool calls, and return the messages to send for it.

        It takes OpenAI chat messages, Responses items or Anthropic messages, and returns the same.
        """
        return self._host.prepare_plain(checked.transcript(messages))

    def record_messages(self, messages: Sequence[Any]) -> int:
        """Record a transcript's new tool calls and its closing answer, at the end of a loop."""
        return self._host.record_plain(checked.transcript(messages))

    def record_usage(self, usage: object) -> int:
        """Record `response.usage` for the request that this object prepared last."""
        return self._host.record_newest_usage(usage)

    def shell_env(self) -> dict[str, str]:
        """Variables that make a shell's `pytest` record into this session. None is a password."""
        return self._engine.shell_env()


def engine_of(session: StatePlaneSession) -> Engine:
    return _checked(session)._engine


def host_of(session: StatePlaneSession) -> "Host":
    """What an adapter calls for this session. It is the same object each time."""
    return _checked(session)._host


def _checked(session: object) -> StatePlaneSession:
    if not isinstance(session, StatePlaneSession):
        raise InvalidInputError(f"expected a StatePlaneSession, not {type(session).__name__}")
    return session
