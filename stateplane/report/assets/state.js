// What was known after the chosen step.

function statePanel() {
  const state = stateAt(view.step);
  const groups = data.parts.flatMap(([field, title, tone]) => group(title, state[field], stateItem, tone));
  return groups.length ? groups : [note("Nothing is known yet.")];
}

function stateItem({ row, since }) {
  const shown = rowAt(row);
  const spell = spellAt(shown.failure, view.step);
  const began = spell && ["open_failures", "command_errors"].includes(shown.label) ? stepOfEvent(spell.since) : since;
  const age = began === view.step ? chip("new", "edit") : stepLink(began, `since step ${began + 1}`);
  return el("li", "row", rowText(shown, shown.label === "touched_files" ? editsOf(shown.title) : story(spell)), age);
}

function editsOf(file) {
  const edits = editsBetween(0, steps[view.step].event + 1).filter(([, path]) => path === file);
  return el("div", "story", editLinks("Edits", edits));
}
