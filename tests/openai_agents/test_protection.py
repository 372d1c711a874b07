"""`protect=True` refuses an edit before it runs."""

import json

import pytest
from agents import ApplyPatchTool, CustomTool, function_tool, tool_namespace

from examples.fix_a_bug.scripted_server import call, say
from stateplane_openai_agents import StatePlaneHooks
from tests.openai_agents.rig import FIX, Editor, blocks, custom_call, outputs, patch_call, run

RULE = "Leave the prices alone."
EDIT = call("edit_file", path="pricing.py", old_string=" > ", new_string=" >= ")
PATCH = f"*** Begin Patch\n*** Update File: pricing.py\n{FIX}*** End Patch"
OPERATION = patch_call("pricing.py")["operation"]


def patch_tool(project, **options):
    return ApplyPatchTool(Editor(project.root), **options)


def custom_patch_tool(project):
    return CustomTool("apply_patch", "", lambda *_: project.edit_file("pricing.py", " > ", " >= "))


def namespaced(project):
    return tool_namespace(name="fs", description="F.", tools=[function_tool(project.edit_file)])[0]


WAYS = {
    "function": (lambda project: function_tool(project.edit_file), EDIT),
    "namespaced": (namespaced, EDIT | {"namespace": "fs"}),
    "patch": (patch_tool, patch_call("pricing.py")),
    "renamed patch": (lambda project: patch_tool(project, name="mend"), patch_call("pricing.py")),
    "patch as a function": (patch_tool, call("apply_patch", **OPERATION)),
    "patch as text": (patch_tool, custom_call("apply_patch", json.dumps(OPERATION))),
    "custom": (custom_patch_tool, custom_call("apply_patch", PATCH)),
}


@pytest.fixture
def session(project, open_session):
    session = open_session(workspace=project.root)
    session.record_user_constraint("prices", text=RULE, protects=["pricing.py"])
    return session


def is_edited(project):
    return " >= " in (project.root / "pricing.py").read_text()


@pytest.mark.parametrize("how", ["run", "run_streamed"])
@pytest.mark.parametrize("way", WAYS)
def test_the_edit_is_refused_and_the_model_is_told_why(play, project, session, way, how):
    make_tool, edit = WAYS[way]
    rig = play(edit, say("Done."))
    run(rig.agent(make_tool(project)), StatePlaneHooks(session, protect=True), how=how)
    assert not is_edited(project)
    assert RULE in outputs(rig.sent[1])[0]
    assert session.state().touched_files == []


@pytest.mark.parametrize("way", WAYS)
def test_without_the_option_it_shows_as_a_violation(play, project, session, way):
    make_tool, edit = WAYS[way]
    rig = play(edit, say("Done."))
    run(rig.agent(make_tool(project)), StatePlaneHooks(session))
    assert is_edited(project)
    assert [violation.path for violation in session.state().violations] == ["pricing.py"]
    assert "pricing.py" in blocks(rig.sent[1])[-1]


def test_other_edits_of_the_same_turn_go_through_after_a_handoff(play, project, session):
    other = call("edit_file", path="pytest.ini", old_string="]", new_string="]\n# mine")
    rig = play(call("transfer_to_coder"), [EDIT, other], say("Done."))
    triage = rig.agent(name="triage", handoffs=[rig.agent(function_tool(project.edit_file))])
    run(triage, StatePlaneHooks(session, protect=True), with_config=False)
    assert [file.path for file in session.state().touched_files] == ["pytest.ini"]


def test_a_standing_approval_does_not_override_the_rule(play, project, session):
    other = call("edit_file", path="pytest.ini", old_string="]", new_string="]\n# mine")
    rig, hooks = play(other, EDIT, say("Done.")), StatePlaneHooks(session, protect=True)
    agent = rig.agent(function_tool(project.edit_file, needs_approval=True))
    paused = run(agent, hooks)
    state = paused.to_state()
    state.approve(paused.interruptions[0], always_approve=True)
    assert run(agent, hooks, state).final_output == "Done."
    assert [file.path for file in session.state().touched_files] == ["pytest.ini"]
