"""The page answers "what went wrong?", in real Chromium."""

import json
import re

import pytest

from stateplane import StatePlaneContextPolicy, StatePlaneSession
from stateplane.cli import main
from stateplane_core.session import engine_of
from tests.chat import Chat, failure, make_repository
from tests.hosts import project as hooked
from tests.report.browser import current, go_to, tab
from tests.report.sample_run import (
    ANSWER,
    BREAKS_ROUNDING,
    COMMANDS,
    FIXES_REFUND,
    FIXES_TAX,
    REMARKS,
    REQUEST,
    TESTS,
    run_in,
    step_of,
)
from tests.shared_data import SHARED, needs_shared_data


def linked(locator):
    return [
        int(re.search(r"step (\d+)", text)[1]) for text in locator.locator("a").all_inner_texts()
    ]


def test_the_top_leads_from_the_failure_to_the_edit_that_broke_it(show, sample, screen):
    page = show(sample.store, **screen)
    top = page.inner_text("#problems")
    assert re.search(r"1 test failing.*test_rounds_up.*1998 == 1999.*2 tests fixed", top, re.S)
    assert current(page) == step_of(TESTS, 4)
    suspects = page.locator("#problems .suspects")
    assert linked(suspects) == [step_of(BREAKS_ROUNDING), step_of(FIXES_REFUND)]
    assert "tax.py" not in top
    suspects.locator("a").first.click()
    assert page.inner_text(".diff .removed").strip() == "-    return round(amount * 100)"
    assert page.inner_text(".diff .added").strip() == "+    return int(amount * 100)"
    for text in (REQUEST, REMARKS[BREAKS_ROUNDING], BREAKS_ROUNDING, "exit 0"):
        assert text in page.inner_text("#panel")


def test_a_scratch_file_is_not_among_the_files_changed(show, sample):
    names = show(sample.store).locator("#files a").all_inner_texts()
    assert names == ["billing/refunds.py", "billing/money.py", "billing/tax.py"]


def test_a_failure_is_dated_from_when_it_last_began_to_fail(show, sample):
    page = show(sample.store, step=len(COMMANDS) + 2)
    tab(page, "State")
    assert f"since step {step_of(TESTS, 4)}" in page.inner_text("#panel li:has-text('rounds_up')")
    history = page.locator(".history", has_text="test_rounds_up")
    assert linked(history.locator(".since")) == [step_of(TESTS, 4)]
    fixed = page.locator(".history", has_text="test_standard_rate")
    assert fixed.locator(".since").inner_text().startswith("Already failing")
    assert linked(fixed.locator(".until")) == [step_of(TESTS, 3)]
    assert linked(fixed.locator(".attempts"))[-1] == step_of(FIXES_TAX)


def test_a_step_shows_a_failed_command_and_what_was_said(show, sample, screen):
    page = show(sample.store, step=step_of("cat billing/refund.py"), **screen)
    assert page.inner_text("#step-marks") == "failed"
    assert re.search(r"failed, exit 1.*No such file", page.inner_text(".call.bad"), re.S)
    go_to(page, step_of("cat billing/refunds.py"))
    assert (page.inner_text("#step-marks"), page.locator(".call.bad").count()) == ("", 0)
    assert f"The user said\n{REQUEST}" in go_to(page, 1)
    assert f"The agent answered\n{ANSWER}" in go_to(page, len(COMMANDS) + 2)


def test_long_output_folds(show, sample):
    page = show(sample.store, step=step_of("cat billing/rates/austria.py"))
    assert re.search(r"au0 .*Show all \(501 lines\).*au499 ", page.inner_text(".output"), re.S)
    assert "au250 " not in page.inner_text(".output")
    page.click(".output .fold")
    assert "au250 " in page.inner_text(".output")


def test_the_prompt_and_the_receipt_say_of_each_step_what_why_says(show, sample, capsys):
    page = show(sample.store, step=len(COMMANDS) + 2)
    read = """(items) => items.map((item) => ["a", ".chip", ".detail", "pre"].map(
        (part) => item.querySelector(part)?.textContent))"""

    def earlier(name):
        tab(page, name)
        page.locator("#panel .earlier").first.locator("xpath=../../button").click()
        for _ in range(page.locator(".passage .fold").count()):
            page.locator(".passage .fold[aria-expanded=false]").first.click()
        return page.eval_on_selector_all("#panel .earlier", read)[::-1]

    shown = earlier("Prompt")
    assert [step for step, *_ in shown] == [f"step {n + 2}" for n in range(len(COMMANDS))]
    assert {form for _, form, *_ in shown} == {"whole", "thinned", "listed"}
    assert earlier("Receipt") == [step for step in shown if step[1] != "whole"]
    with StatePlaneSession.local(sample.store, session_id="fix-billing", workspace=None) as session:
        events = engine_of(session).journal.events()
        calls = [f"out-{event.number}" for event in events if event.type == "tool_called"]
    forms = {
        "recent_step": "whole",
        "whole_step": "whole",
        "thinned_step": "thinned",
        "cut": "listed",
    }
    for call, (_, form, reason, kept) in zip(calls, shown, strict=True):
        capsys.readouterr()
        assert main(["why", call, "--db", str(sample.store), "--json"]) == 0
        [found] = [f for f in json.loads(capsys.readouterr().out)["findings"] if f["id"] == call]
        assert (forms[found["reason"]], found["sent"] and found["sent"].strip("\n")) == (form, kept)
        assert f"{found['explanation']}.".endswith(reason.replace("Because", "because"))


def test_a_checkers_error_links_to_its_edits_and_its_end(show, session):
    error = "src/cart.ts(3,7): error TS2304: Cannot find name 'total'."
    for command, output, code in [
        ("npx tsc --noEmit", "", 0),
        ("sed -i s/sum/total/ src/cart.ts", "", 0),
        ("npx tsc --noEmit", error, 2),
        ("npx tsc --noEmit", error, 2),
        ("sed -i s/total/sum/ src/cart.ts", "", 0),
        ("npx tsc --noEmit", "", 0),
    ]:
        session.record_tool_call("bash", {"command": command}, output, exit_code=code)
    page = show(step=4)
    parts = (".since", ".suspects", ".attempts", ".until")
    assert [linked(page.locator(f"#panel {part}")) for part in parts] == [[3], [2], [5], [6]]
    assert re.search(r"No failure is open.*step 4.*Cannot find", page.inner_text("#problems"), re.S)
    assert "No diff: the call does not spell out" in go_to(page, 2)


def test_a_checkers_errors_in_many_files_are_one_line_at_the_top(show, session):
    errors = [f"src/{name}.ts(3,7): error TS2304: Cannot find name 'total'." for name in "abcd"]
    session.record_tool_call("bash", {"command": "npx tsc"}, "\n".join(errors), exit_code=2)
    top = show().inner_text("#problems")
    assert "4 command errors open" in top and top.count("npx tsc") == 1 and "and 3 more" in top


def test_a_dismissed_failure_is_not_called_fixed_nor_its_run_passed(show, session):
    session.record_test_run("pytest", 1, failures=[failure("t.py::a")])
    session.dismiss("t.py::a")
    page = show()
    top = page.inner_text("#problems")
    assert "The last test run failed" in top and "1 test dismissed" in top and "fixed" not in top
    assert re.search(r"Dismissed by the user.*t.py::a", tab(page, "State"), re.S)


def test_what_the_agent_broke_is_named_before_what_it_found_broken(show, session):
    old = [failure(f"t.py::old{n}") for n in range(4)]
    session.record_test_run("pytest", 1, failures=old)
    session.record_file_patch("a.py")
    session.record_test_run("pytest", 1, failures=[*old, failure("t.py::new")])
    assert show().inner_text("#problems .title >> nth=0") == "t.py::new"


def test_a_background_command_links_to_its_end(show, session):
    running = "Wall time: 1 seconds\nProcess running with session ID 7\nOutput:\n"
    failed = "--- FAIL: TestSum (0.00s)\n    sum_test.go:9: got 3\nFAIL\nFAIL\tshop\t0.1s\n"
    session.record_tool_call("exec_command", {"cmd": "go test ./..."}, running)
    session.record_tool_call("exec_command", {"cmd": "ls"}, "go.mod")
    ended = f"Wall time: 1 seconds\nProcess exited with code 1\nOutput:\n{failed}"
    session.record_tool_call("write_stdin", {"session_id": 7, "chars": ""}, ended)
    page = show(step=1)
    assert re.search(r"1 test failing.*TestSum.*got 3", page.inner_text("#problems"), re.S)
    page.click(".call .note a")
    assert current(page) == 3 and linked(page.locator(".call .note")) == [1]
    assert page.inner_text(".step[aria-current] .title") == "go test ./... (continued)"


def test_others_changes_are_not_shown_as_the_agents(show, tmp_path):
    root = make_repository(tmp_path / "clone", {"a.py": "a = 1\n", "b.py": "b = 1\n"})
    git = "git -c user.name=Other -c user.email=other@example.invalid"
    run_in(
        tmp_path, f"git clone -q clone up && cd up && echo a = 2 > a.py && {git} commit -qam A", {}
    )
    with StatePlaneSession.local(tmp_path / "state.db", workspace=root) as session:
        chat = Chat(session)
        chat.send()
        chat.shell("git pull -q ../up", run_in(root, "git pull -q ../up", {}))
        chat.send()
        (root / "b.py").write_text("b = 2\n")
        chat.answer("Done.", then="Go on.")
        chat.send()
    page = show(step=2)
    assert re.search(r"From git\s+a.py.*by others' commits", page.inner_text("#panel"), re.S)
    assert page.locator("#files a").all_inner_texts() == ["b.py"]


def test_a_session_under_hooks_reads_as_any_other(show, tmp_path, monkeypatch):
    monkeypatch.chdir(root := hooked.make_repository(tmp_path / "project"))
    assert main(["hooks", "install", "claude-code"]) == 0
    agent = hooked.Agent(root)
    agent.start()
    agent.ask("Fix add.")
    agent.shell("pytest -q")
    agent.write("calc.py", hooked.FIXED)
    agent.shell("pytest -q")
    agent.stop("It adds now.")
    page = show(root / ".stateplane" / "state.db", step=3)
    titles = ["Fix add.", "pytest -q", "write calc.py", "pytest -q", "It adds now."]
    assert page.locator(".step .title").all_inner_texts() == titles
    assert page.inner_text(".diff .added").strip() == "+    return a + b"
    assert page.inner_text("#step-marks") == "edit"
    parts = (".since", ".attempts", ".until")
    assert [linked(page.locator(f".history {part}")) for part in parts] == [[2], [3], [4]]
    assert "does not see the model's requests" in tab(page, "Prompt")


def test_real_usage_shows_at_the_policys_prices(show, tmp_path):
    policy = StatePlaneContextPolicy(cache_read_price=0.5, cache_write_price=2)
    usage = {
        "input_tokens": 100,
        "cache_read_input_tokens": 800,
        "cache_creation_input_tokens": 100,
    }
    with StatePlaneSession.local(tmp_path / "state.db", workspace=None, policy=policy) as session:
        Chat(session).send()
        session.record_usage({**usage, "output_tokens": 30})
    page = show()
    pairs = r"1K input.*From the cache\s+80%.*Input at cache prices\s+700.*Output\s+30.*0.5.*2"
    assert re.search(pairs, page.inner_text("#tokens"), re.S)
    assert "1,000 input tokens, 800 of them from the cache (80%)" in tab(page, "Prompt")


def test_an_imported_runs_cost_is_the_one_that_the_import_printed(show, tmp_path, capsys):
    # The provider counted a long system prompt, which the log does not show.
    usage = {"input_tokens": 900, "output_tokens": 1}
    reply = {"id": "m", "content": "Done.", "usage": usage}
    records = [
        {"type": "user", "uuid": "1", "message": {"content": "Fix it."}},
        {"type": "assistant", "uuid": "2", "message": reply},
    ]
    (tmp_path / "log.jsonl").write_text("".join(json.dumps(each) + "\n" for each in records))
    assert main(["import", "log.jsonl", "--db", "state.db"]) == 0
    [printed] = re.findall(r"would have cost (\d+% more)", capsys.readouterr().out)
    assert re.search(rf"Cost at cache prices\s+{printed}", show().inner_text("#tokens"))


def test_conversations_show_on_the_timeline(show, session):
    for task in ("Fix the parser.", "Write the docs."):
        chat = Chat(session, task)
        chat.shell(f"echo {task}")
        chat.send()
    page = show(step=5)
    assert page.locator(".lane:has-text('Conversations') .bars span").all_inner_texts() == [
        "1",
        "2",
    ]
    assert "Conversation 2" in page.inner_text("#step-facts")
    assert "Write the docs." in page.inner_text(".asked")


@needs_shared_data
@pytest.mark.parametrize(
    ("log", "lane", "words"),
    [
        ("claudecode--compaction", "Compactions", "The host compacted the conversation"),
        ("claudecode--subagent-sidechain", "Sub-agents", "The sub-agent's task"),
    ],
)
def test_a_hosts_own_log_shows_its_compactions_and_sub_agents(show, tmp_path, log, lane, words):
    assert (
        main(["import", str(SHARED / "data" / "native" / f"{log}.jsonl"), "--db", "state.db"]) == 0
    )
    page = show()
    assert lane in page.locator(".lane .label").all_inner_texts()
    assert "as the provider counted" in page.inner_text("#tokens")
    page.locator(".step:has(.chip:text-matches('^(compacted|task)$'))").first.click()
    assert words in page.inner_text("#panel")
