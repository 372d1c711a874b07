"""The other tests trust this server to refuse what a provider would refuse."""

import openai
import pytest

from examples.fix_a_bug.scripted_server import ScriptedServer, call, say, think

TASK = {"role": "user", "content": "List the files."}
SCRIPT = [[think(), call("shell", command="ls")], [say("Done.")]]
ASKED = {
    "role": "assistant",
    "tool_calls": [{"id": "a", "type": "function", "function": {"name": "ls", "arguments": "{}"}}],
}
ANSWERED = {"role": "tool", "tool_call_id": "a", "content": "a.py"}


@pytest.fixture
def server():
    with ScriptedServer(SCRIPT) as server:
        yield server


@pytest.fixture
def client(server):
    with openai.OpenAI(base_url=server.url, api_key="unused") as client:
        yield client


def first_step(client):
    reasoning, called = client.responses.create(model="m", input=[TASK]).output
    output = {"type": "function_call_output", "call_id": called.call_id, "output": "a.py"}
    return {"reasoning": reasoning.to_dict(), "call": called.to_dict(), "output": output}


def test_a_well_formed_conversation_is_played_and_kept(server, client):
    items = [TASK, *first_step(client).values()]
    assert client.responses.create(model="m", input=items).output_text == "Done."
    assert [request["input"] for request in server.requests] == [[TASK], items]
    with pytest.raises(openai.BadRequestError, match="no more turns"):
        client.responses.create(model="m", input=items)


@pytest.mark.parametrize(
    ("names", "fault"),
    [
        ("reasoning call", "has no output"),
        ("output", "answers no call"),
        ("output reasoning call", "answers no call"),
        ("reasoning call output output", "answers no call"),
        ("call output", "without its reasoning item"),
        ("reasoning", "without the item that follows"),
        ("reasoning task call output", "without the item that follows"),
    ],
)
def test_malformed_responses_input_is_refused(server, client, names, fault):
    items = {"task": TASK, **first_step(client)}
    with pytest.raises(openai.BadRequestError, match=fault):
        client.responses.create(model="m", input=[TASK, *(items[name] for name in names.split())])
    assert len(server.rejections) == 1


@pytest.mark.parametrize(
    ("messages", "fault"),
    [
        ([TASK, ASKED], "has no result"),
        ([TASK, ANSWERED], "answers no call"),
        ([TASK, ASKED, ANSWERED, ANSWERED], "answers no call"),
        ([TASK, ASKED, TASK, ANSWERED], "comes between"),
        ([{"role": "robot", "content": ""}], "unknown role"),
    ],
)
def test_malformed_chat_is_refused(client, messages, fault):
    with pytest.raises(openai.BadRequestError, match=fault):
        client.chat.completions.create(model="m", messages=messages)


def test_held_history_is_checked_with_the_new_items(client):
    output = first_step(client)["output"]
    with pytest.raises(openai.BadRequestError, match="has no output"):
        client.responses.create(model="m", input=[TASK], previous_response_id="resp_1")
    done = client.responses.create(model="m", input=[output], previous_response_id="resp_1")
    assert done.output_text == "Done."


def test_chat_streams(client):
    with client.chat.completions.stream(model="m", messages=[TASK]) as stream:
        (called,) = stream.get_final_completion().choices[0].message.tool_calls
    assert (called.function.name, called.function.arguments) == ("shell", '{"command": "ls"}')
    with client.chat.completions.stream(model="m", messages=[TASK, ASKED, ANSWERED]) as stream:
        assert stream.get_final_completion().choices[0].message.content == "Done."


def test_responses_stream(client):
    events = list(client.responses.create(model="m", input=[TASK], stream=True))
    assert [item.type for item in events[-1].response.output] == ["reasoning", "function_call"]
    events = client.responses.create(model="m", input=[TASK], stream=True)
    assert [e.delta for e in events if e.type == "response.output_text.delta"] == ["Done."]
