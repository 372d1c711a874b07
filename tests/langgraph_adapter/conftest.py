from contextlib import ExitStack

import httpx
import pytest
from langchain_openai import ChatOpenAI

from examples.fix_a_bug.project import Project
from examples.fix_a_bug.scripted_server import ScriptedServer
from tests.langgraph_adapter.agents import ONLY_OUR_PLUGIN


@pytest.fixture(autouse=True)
def no_tracing(monkeypatch):
    monkeypatch.setenv("LANGSMITH_TRACING", "false")


@pytest.fixture
def serve():
    """Gives a real ChatOpenAI and its scripted server, which must reject no request."""
    with ExitStack() as stack:
        servers = []

        def start(script, count=None, **options):
            servers.append(stack.enter_context(ScriptedServer(script, count)))
            # The server speaks plain HTTP, and loading certificates would be most of a test's time.
            plain = {"verify": False, "trust_env": False}
            model = ChatOpenAI(
                model="scripted",
                base_url=servers[-1].url,
                api_key="unused",
                max_retries=0,
                http_client=stack.enter_context(httpx.Client(**plain)),
                http_async_client=httpx.AsyncClient(**plain),
                **options,
            )
            return model, servers[-1]

        yield start
    assert [reason for server in servers for reason in server.rejections] == []


@pytest.fixture
def project(tmp_path, monkeypatch):
    for name, value in ONLY_OUR_PLUGIN.items():
        monkeypatch.setenv(name, value)
    (tmp_path / "project").mkdir()
    return Project.create(tmp_path / "project")
