"""Each way in which a state differs from the truth."""

from tests.capture.audit.truth import Truth


def wrong_facts(state, truth: Truth):
    wrong = [f"open: {failure.test_id}" for failure in state.open_failures]
    wrong += [f"gone: {failure.test_id}" for failure in state.gone_failures]
    wrong += [f"error: {error.command[:80]}: {error.message}" for error in state.command_errors]
    plan = "".join(subtask.status[0] for subtask in state.subtasks)
    wrong += [f"plan: {plan} for {truth.plan}"] * (plan != truth.plan)
    files = [
        f"{file.change[0].upper()}:{path}"
        for file in state.touched_files
        if not (path := file.path.removeprefix(f"{truth.root}/")).startswith("/")
        and path not in truth.unnamed.split()
        # These leave the project as it was.
        and not (file.change == "reverted" or file.hash == file.original_hash == "")
    ]
    expected = truth.files.split()
    wrong += [f"extra: {f}" for f in files if f not in expected or files.count(f) > 1]
    return wrong + [f"missing: {file}" for file in expected if file not in files]


def wrong_on_the_way(state, truth: Truth, message):
    wrong = []
    failing = len(state.open_failures)
    if truth.failing.get(message, failing) != failing:
        wrong.append(f"at {message}: {failing} failing for {truth.failing[message]}")
    is_broken = bool(state.command_errors or (state.test_runs and state.test_runs[-1].error))
    if truth.broken.get(message, is_broken) != is_broken:
        wrong.append(f"at {message}: broken is {is_broken}")
    return wrong
