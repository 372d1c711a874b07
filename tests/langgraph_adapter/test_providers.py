"""What OpenAI and Gemini demand, and the usage that they report."""

import base64
import json

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import tool
from langchain_google_genai import ChatGoogleGenerativeAI
from langchain_openai import custom_tool
from langgraph.prebuilt import ToolNode

from examples.fix_a_bug.scripted_server import ScriptedServer, Tokens, say
from stateplane_langgraph import wrap_node
from tests.langgraph_adapter import agents
from tests.langgraph_adapter.agents import DONE, WAYS, busy, sent, shell, task

pytestmark = pytest.mark.filterwarnings("error:stateplane")

TEXT = "".join(f"value_{number} = {number}\n" for number in range(150))


def counted(request):
    return Tokens(1_000, 600, 20)


@pytest.mark.parametrize(
    ("run", "responses"), [(agents.invoke, True), (agents.ainvoke, False), (agents.astream, False)]
)
@pytest.mark.parametrize("way", WAYS)
def test_each_calls_usage_is_recorded(serve, open_session, way, run, responses):
    model, _ = serve([*busy(2), DONE], counted, use_responses_api=responses, stream_usage=True)
    session = open_session()

    run(way(model, [shell], session), task())

    usage = session.state().usage
    assert (usage.reported_prompts, usage.input_tokens, usage.cached_tokens) == (3, 3_000, 1_800)


def test_a_nodes_side_question_is_not_taken_for_its_prompt(serve, open_session):
    model, _ = serve([DONE, DONE], lambda request: Tokens(100 * len(request["messages"])))
    session = open_session()

    def node(state):
        model.invoke("Is this urgent?")
        return {"messages": [("ai", model.invoke(state["messages"]).text)]}

    agents.loop(wrap_node(node, session), ToolNode([])).compile().invoke(task())

    assert session.state().usage.input_tokens == 200


@pytest.mark.parametrize("way", WAYS)
def test_a_small_model_lowers_the_ceiling(serve, open_session, way):
    model, server = serve([*busy(20), DONE], profile={"max_input_tokens": 2_500})

    way(model, [shell], open_session(cache_read_price=0.0)).invoke(task())

    assert agents.was_cut(server)
    assert max(len(json.dumps(messages)) for messages in sent(server)) < 4 * 2_500


@pytest.mark.parametrize("output_version", ["responses/v1", "v1"])
def test_a_custom_tool_is_recorded_shortened_and_followed_by_facts(
    serve, open_session, output_version
):
    @custom_tool
    def bash(command: str) -> str:
        """Run a command."""
        session.record_decision(f"Ran {command}")
        return "\n".join(f"line {number} from {command}" for number in range(60))

    calls = [[{"type": "custom_tool_call", "name": "bash", "input": f"ls {n}"}] for n in range(6)]
    model, server = serve([*calls, DONE], use_responses_api=True, output_version=output_version)
    session = open_session(history_tokens=900)

    agents.with_middleware(model, [bash], session).invoke(task())

    last = server.requests[-1]["input"]
    assert last[-1]["type"] == "custom_tool_call_output" and "Ran ls 5" in last[-1]["output"]
    assert json.dumps(last).count(" from ls ") < 4 * 60
    assert agents.calls_logged(session) == [f"ls {number}" for number in range(6)]
    assert "line 59 from ls 0" in session.recall("line 59 from ls 0").split("\n", 1)[1]


def test_a_computers_screenshot_has_nothing_added_to_it(serve, open_session):
    model, server = serve([[say("Seen.")]], use_responses_api=True)
    picture, messages = "data:image/png;base64,QUJD", [HumanMessage("Look.")]
    for step in range(12):
        click = {"type": "computer_call", "id": f"cu_{step}", "call_id": f"c{step}"}
        kind = {"type": "computer_call_output"}
        messages += [
            AIMessage([{**click, "action": {"type": "screenshot"}}]),
            ToolMessage(picture, tool_call_id=f"c{step}", additional_kwargs=kind),
        ]

    node = wrap_node(agents.model_node(model), open_session(max_prompt_tokens=5_000))
    node({"messages": messages})

    outputs = [item["output"] for item in server.requests[0]["input"] if "output" in item]
    assert outputs[-1]["image_url"] == picture
    assert json.dumps(outputs).count(picture) <= 4
    assert "stateplane" not in json.dumps(outputs).lower()


class Gemini(ScriptedServer):
    def answer(self, path, request):
        self.requests.append(request)
        step = len(self.requests)
        made = {"name": "write_file", "args": {"path": f"{step}.py", "content": TEXT}}
        signed = {
            "functionCall": made,
            "thoughtSignature": base64.b64encode(b"%03d" % step).decode(),
        }
        parts = [
            {"text": f"File {step}.", "thought": True},
            signed if step < 9 else {"text": "Done."},
        ]
        reply = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
        return {"candidates": [reply], "usageMetadata": {"promptTokenCount": 1_000}}


@pytest.mark.parametrize("output_version", ["v0", "v1"])
def test_gemini_gets_its_calls_back_as_it_signed_them(open_session, monkeypatch, output_version):
    @tool
    def write_file(path: str, content: str) -> str:
        """Replace a file."""
        return "Written."

    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    session = open_session(history_tokens=3_000)
    with Gemini([]) as server:
        model = ChatGoogleGenerativeAI(
            model="gemini-3-pro", base_url=server.url, api_key="-", output_version=output_version
        )
        agents.with_middleware(model, [write_file], session).invoke(task())

    calls = []
    for request in server.requests[1:]:
        turns = request["contents"]
        calls = [part for turn in turns for part in turn["parts"] if "functionCall" in part]
        for part in calls:
            step = int(base64.b64decode(part["thoughtSignature"]))
            assert part["functionCall"]["args"] == {"path": f"{step}.py", "content": TEXT}
        assert all("functionResponse" in part for part in turns[-1]["parts"])
    assert 0 < len(calls) < 8
    assert session.state().usage.input_tokens == 9_000


def test_a_node_that_returns_copies_of_thinned_messages_stores_the_originals(open_session):
    messages = [HumanMessage("Fix it.")]
    for step in range(8):
        given = {"path": f"{step}.py", "content": TEXT.replace("value", f"name{step}")}
        made = {"id": f"c{step}", "name": "write_file", "args": given}
        messages += [
            AIMessage(f"The cause is in {step}.py, so I am rewriting it.", tool_calls=[made]),
            ToolMessage(f"Wrote {step}.py\n" * 60, tool_call_id=f"c{step}"),
        ]
    seen = []

    def node(state):
        seen.extend(state["messages"])
        copies = [message.model_copy(deep=True) for message in state["messages"]]
        redacted = copies[-1].model_copy(update={"content": copies[-1].text.replace("Wrote", "…")})
        return {"messages": copies, "each": [[one] for one in copies], "newest": [redacted]}

    output = wrap_node(node, open_session(max_prompt_tokens=6_000))({"messages": messages})

    assert "[stateplane" in repr(seen) and "STATEPLANE" in seen[-1].text
    assert output["messages"] == messages
    assert all(one in messages for each in output["each"] for one in each)
    assert output["newest"][0].text == "… 7.py\n" * 60


def test_reasoning_that_deepseek_wants_back_is_counted_and_kept(open_session):
    messages, seen = [HumanMessage("Fix it.")], []
    thought = {"reasoning_content": "I wonder about this. " * 300}
    for step in range(8):
        made = {"id": f"c{step}", "name": "look", "args": {}}
        messages += [
            AIMessage("", tool_calls=[made], additional_kwargs=thought),
            ToolMessage("Seen.", tool_call_id=f"c{step}"),
        ]
    node = wrap_node(
        lambda state: seen.extend(state["messages"]), open_session(history_tokens=3_000)
    )
    node({"messages": messages})

    turns = [message for message in seen if message.type == "ai"]
    assert 0 < len(turns) <= 4
    assert all(turn.additional_kwargs == thought for turn in turns)
