"""An agent fixes a bug in a small sample repository, once through each framework."""

import argparse
import importlib
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from openai import OpenAIError

from examples.fix_a_bug import report
from examples.fix_a_bug.endpoint import Endpoint
from examples.fix_a_bug.project import Project
from examples.fix_a_bug.scripted_server import ScriptedServer
from examples.fix_a_bug.turns import TURNS
from stateplane import StatePlaneContextPolicy, StatePlaneError, StatePlaneSession

# Each module has `run(session, project, endpoint)`, which gives the agent's final answer.
FRAMEWORKS = {
    "agents": ("OpenAI Agents SDK", "examples.fix_a_bug.agents_sdk_agent"),
    "langgraph": ("LangGraph", "examples.fix_a_bug.langgraph_agent"),
}
SMALL_WINDOW = 350


def main() -> int:
    options = _options()
    if options.model:
        print(f"The model is {options.model}. Its shell commands run on this machine, unconfined.")
        policy = StatePlaneContextPolicy()
    else:
        print("The model is scripted. The framework, the shell, the edits and pytest are real.")
        policy = StatePlaneContextPolicy(history_tokens=SMALL_WINDOW)
        print(f"history_tokens is only {SMALL_WINDOW}, so that this short run shows a cut.")
    fixed = []
    for framework in [options.framework] if options.framework else FRAMEWORKS:
        try:
            with _endpoint(options.model, options.base_url) as endpoint:
                fixed.append(_fix_with(framework, endpoint, policy))
        except (OpenAIError, StatePlaneError, ImportError) as error:
            print(f"fix_a_bug: {framework}: {type(error).__name__}: {error}", file=sys.stderr)
            return 2
    return 0 if all(fixed) else 1


def _fix_with(framework: str, endpoint: Endpoint, policy: StatePlaneContextPolicy) -> bool:
    title, module = FRAMEWORKS[framework]
    agent = importlib.import_module(module)
    print(f"\n=== {title} ===", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        project = Project.create(Path(folder))
        store = project.root / ".stateplane" / "state.db"
        with StatePlaneSession.local(store, workspace=project.root, policy=policy) as session:
            session.record_user_constraint(
                "keep-tests", text="Do not edit the tests.", protects=["test_*.py"]
            )
            try:
                answer = agent.run(session, project, endpoint)
            except RecursionError:
                # How LangGraph says that the turns ran out.
                answer = "(none: the turns ran out)"
            print(*report.requests(endpoint.sent), f"Answer: {answer}\n", sep="\n")
            print(*report.receipt(session), sep="\n")
        fixed = project.is_fixed()
    print("\nThe bug is fixed." if fixed else "\nThe bug is NOT fixed.")
    return fixed


@contextmanager
def _endpoint(model: str | None, base_url: str | None) -> Iterator[Endpoint]:
    if model:
        # Local servers want no key, but the client insists on one.
        yield Endpoint(model, base_url, os.getenv("OPENAI_API_KEY") or "unused")
        return
    with ScriptedServer(TURNS) as server:
        yield Endpoint("scripted", server.url, "unused", use_proxy=False)


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m examples.fix_a_bug", description=__doc__)
    parser.add_argument("--framework", choices=FRAMEWORKS, help="default: each in turn")
    parser.add_argument("--model", metavar="NAME", help="a real model; reads OPENAI_API_KEY")
    parser.add_argument("--base-url", metavar="URL", help="an OpenAI-compatible endpoint")
    options = parser.parse_args()
    if options.base_url and not options.model:
        parser.error("--base-url needs --model")
    has_endpoint = options.base_url or os.getenv("OPENAI_BASE_URL") or os.getenv("OPENAI_API_KEY")
    if options.model and not has_endpoint:
        parser.error("--model needs OPENAI_API_KEY, or --base-url for a server that wants no key")
    return options


if __name__ == "__main__":
    sys.exit(main())
