import json
import runpy
import sys

import pytest

from evals.real_traces.measures import Prices, Run
from evals.real_traces.peers import PEERS
from evals.real_traces.traces import traces_in
from evals.state_value.run import main
from tests.chat import assistant, tool
from tests.evals.commands import bytes_in, json_in, refusal, run, scores_in
from tests.shared_data import SHARED, TRAJECTORIES, messages_in, needs_shared_data

TASK = {"role": "user", "content": "Tidy the marmalade shelf."}


def long_run(steps):
    """Each output takes 1,500 tokens. The last step reuses a name from the first."""
    messages = [{"role": "system", "content": "You are a coding agent."}, TASK]
    for step in range(steps):
        output = "\n".join(f"marmalade_{step}_{line:03}.txt" for line in range(280))
        messages += [assistant((f"c{step}", "bash", {"command": f"ls {step}"}))]
        messages += [tool(f"c{step}", output)]
        if step % 10 == 9:
            messages.append({"role": "user", "content": "Go on."})
    return [*messages, assistant(("last", "bash", {"command": "wc marmalade_0_140.txt"}))]


def test_the_backend_scores_a_users_folder_and_writes_none_of_its_text(tmp_path, in_this_process):
    (tmp_path / "long.json").write_text(
        json.dumps({"source": "Our team", "messages": long_run(41)})
    )
    flags = ("--backend=real_traces", f"--traces={tmp_path}", "--cache-read-price=0.5")
    flags += ("--interventions=no_episodes,no_risks",)
    out = tmp_path / "out"
    run("evals.state_value.run", *flags, f"--out={out}")
    assert main([*flags, f"--out={tmp_path / 'again'}"]) == 0
    assert bytes_in(tmp_path / "again") == bytes_in(out)
    assert not any(b"marmalade" in data for data in bytes_in(out).values())
    scores = scores_in(out)
    full = scores["full transcript"]
    assert (full["sent"], full["billed"], full["blind"]) == (1, 1, 0)
    assert scores["history_tokens=8000"]["peak"] < scores["compact"]["peak"] < full["peak"] * 0.7
    # At its defaults this middleware waits for 100,000 tokens.
    idle = {name for name in PEERS if scores[name]["peak"] == full["peak"]}
    assert idle == {"ContextEditingMiddleware, defaults"}
    assert scores["trim_messages, 48k"]["blind"] == 1
    assert json_in(out / "metadata.json")["prices"] == {"read": 0.5, "write": 1.25}
    labels = json_in(out / "state_value_summary.json")["labels"]
    assert labels["risks"] == "unknown" != labels["episodes"]
    assert "Our team" in (out / "report.md").read_text()


def test_the_two_caches_differ_when_a_prompt_changes_in_the_middle():
    # With its overhead, each message takes 10 tokens.
    user, answer = ({"role": role, "content": "x" * 23} for role in ("user", "assistant"))
    messages = [user, answer, user, answer, user, answer]

    def edit(prompt):
        return [*prompt[:2], {**user, "content": "y" * 23}] if len(prompt) == 5 else prompt

    usage = Run(messages).replay(edit)
    assert (usage.sent, usage.peak, usage.at_breakpoint, usage.in_prefix) == (70, 30, 20, 30)
    assert usage.billed(Prices(read=0.5, write=2)) == 110
    assert usage.billed(Prices(read=0.5, write=2), longest_prefix=True) == 95


@needs_shared_data
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("masked outputs, 20 at a time", "mask, 20 at a time"),
        ("batched tail, 24k", "batched tail 24k"),
    ],
)
def test_the_measures_agree_with_the_reference_script(monkeypatch, ours, theirs):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    reference = runpy.run_path(str(SHARED / "yardstick.py"))
    for path in sorted(TRAJECTORIES.glob("c*.json")):
        messages, expected = messages_in(path), reference["Score"]()
        reference["replay"](messages, reference["PEERS"][theirs](), expected)
        usage = Run(messages).replay(PEERS[ours]())
        assert (usage.sent, usage.peak) == (expected.sent, expected.peak)
        assert (usage.steps_that_reuse, len(usage.blind_steps)) == (expected.steps, expected.blind)
        assert usage.billed(Prices()) == pytest.approx(expected.billed)


def test_a_transcript_may_be_a_list_or_json_lines(tmp_path):
    (tmp_path / "a.JSON").write_text(json.dumps(long_run(1)), encoding="utf-8-sig")
    (tmp_path / "b.jsonl").write_text("\r\n".join(map(json.dumps, long_run(1))))
    assert [trace[:2] for trace in traces_in(tmp_path)] == [("a", long_run(1)), ("b", long_run(1))]


def test_odd_transcripts_are_scored_by_every_peer(tmp_path, in_this_process):
    call = {"id": "a", "function": {"name": "bash", "arguments": "{not json"}}
    messages = [
        {"role": "assistant", "content": "Hello."},
        {"role": "developer", "content": "Be brief."},
        {"role": "user", "content": [{"type": "text", "text": "Hi"}, {"type": "image_url"}]},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "content": None},
        assistant(("b", "bash", ["ls"])),
        {"role": "assistant", "content": None, "tool_calls": None},
    ]
    (tmp_path / "odd.json").write_text(json.dumps(messages))
    flags = ["--backend=real_traces", f"--traces={tmp_path}", "--interventions=compact"]
    assert main([*flags, f"--out={tmp_path / 'out'}"]) == 0
    scores = scores_in(tmp_path / "out")
    assert all(scores[name]["sent"] == 1 for name in PEERS)
    assert "No step reused" in (tmp_path / "out" / "report.md").read_text()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "holds no .json or .jsonl file"),
        ("", "run.json is not a chat transcript: Expecting value"),
        ('{"turns": []}', "it holds no list of messages"),
        ('[{"role": "robot"}]', "message 1, role"),
        ('[{"role": "assistant", "tool_calls": [{"id": "a"}]}]', "tool_calls.0.function"),
        (json.dumps([TASK]), "no assistant message follows"),
        (json.dumps([TASK, {"role": "assistant"}]), 'no message has "tool_calls"'),
    ],
)
def test_a_bad_transcript_is_named_with_its_fault(capsys, tmp_path, text, cause):
    if text is not None:
        (tmp_path / "run.json").write_text(text)
    flags = ("--backend=real_traces", "--traces", tmp_path, "--out", tmp_path / "out")
    assert cause in refusal(main, capsys, *flags)
