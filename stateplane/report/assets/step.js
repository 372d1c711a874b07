// What happened in one step: what was asked and said, each call with its output, and each edit.

const FIRST_OUTCOMES = 4;
const SPEAKERS = {
  request: "The user said",
  task: "The sub-agent's task",
  remark: "The agent said",
  answer: "The agent answered",
  compaction: "The host compacted the conversation",
};
const ENTRIES = { call: callEntry, edit: editEntry, fact: factEntry, rewind: rewindEntry };

/** All that the search looks at. Each of these is drawn with its matches marked, and nothing else is. */
function searchedIn(entry) {
  const row = "row" in entry ? data.rows[entry.row] : [];
  const own = entry.kind === "call" ? [entry.title, statusOf(entry)] : [row[0], row[2], row[3]];
  const texts = [entry.words, entry.input, entry.output, entry.diff].filter((id) => id !== undefined);
  return [...own.filter(Boolean), ...texts.flatMap(piecesOf)];
}

const outcomesOf = (step) => step.outcomes.map((row) => ({ row }));

function stepPanel(step) {
  const throughMatches = (entries, render, first) =>
    paged(entries, render, Math.max(first, 1 + entries.findLastIndex((entry) => view.query && searchedIn(entry).some(isMatch))));
  return [
    askedLine(step),
    step.outcomes.length && el("div", "outcomes", throughMatches(outcomesOf(step), outcome, FIRST_OUTCOMES)),
    throughMatches(step.entries, (entry) => (ENTRIES[entry.kind] ?? wordsEntry)(entry), FIRST_PAGE),
    !step.entries.length && note(step.prompt ? "The model was called, and the log has no reply to that." : "Nothing to show."),
  ];
}

/** The request that this step serves, unless it is the step itself. */
function askedLine({ conversation, subAgent }) {
  const isRequest = ({ kind }) => kind === (subAgent ? "task" : "request");
  const isOwn = (step) => step.subAgent === subAgent && (subAgent || step.conversation === conversation);
  const index = steps.findLastIndex((step, place) => place <= view.step && isOwn(step) && step.entries.some(isRequest));
  if (index < 0 || index === view.step) return null;
  const words = firstLine(steps[index].entries.findLast(isRequest).words);
  return el("p", "asked", "Asked at ", stepLink(index), words && `: ${words}`);
}

function outcome({ row }) {
  const shown = rowAt(row);
  const course = story(spellAt(shown.failure, view.step));
  return el("li", "row", chip(highlighted(shown.label), shown.tone), rowText(shown, course));
}

function wordsEntry({ kind, event, words }) {
  const text = words === undefined ? note("Its summary was not recorded.") : longText(words, "words", event);
  return el("li", `entry said ${kind}`, el("h4", "", SPEAKERS[kind]), text);
}

function statusOf({ exit, failed }) {
  if (exit === undefined) return failed ? "failed" : "";
  return failed ? `failed, exit ${exit}` : `exit ${exit}`;
}

function callEntry(call) {
  const { event, tool, title, input, output, failed, exit } = call;
  const status = statusOf(call);
  return el("li", `entry call ${failed ? "bad" : ""}`,
    el("div", "head",
      el("span", "title", highlighted(title)),
      el("span", "faint tool", tool),
      status && chip(highlighted(status), failed ? "bad" : exit ? "full" : "good")),
    backgroundNote(call),
    input !== undefined && longText(input, "input", event),
    outputOf(output, event));
}

function backgroundNote({ event, background, resumes }) {
  if (resumes) return note("This follows up a command that began in the background at ", stepLink(stepOfEvent(resumes)), ".");
  if (!background) return null;
  const last = steps.findLastIndex((step) => step.entries.some((entry) => entry.resumes === event));
  return note("It went on in the background. ", ...(last < 0 ? ["No later step tells how it ended."] : ["The last news of it is at ", stepLink(last), "."]));
}

function outputOf(output, event) {
  if (!data.hasOutputs) return note("To read its output: ", recallCommand(event));
  if (output === undefined) return note("It recalled an output that an earlier step holds.");
  return data.texts[output] === "" ? note("No output.") : longText(output, "output", event);
}

function editEntry({ row, diff, unseen, unclaimed }) {
  const shown = rowAt(row);
  const noDiff = unseen ? "No diff: the call does not spell out this change, and the file could not be read." : "No diff was recorded.";
  return el("li", "entry change",
    el("div", "row", chip(highlighted(shown.label), "edit"), rowText(shown)),
    unclaimed && note("This came after the step's calls, and none of them accounts for it."),
    diff !== undefined ? longText(diff, "diff") : data.hasOutputs && note(noDiff));
}

function factEntry({ row, output, event }) {
  const shown = rowAt(row);
  return el("li", "entry fact",
    el("div", "row", chip(highlighted(shown.label), shown.tone), rowText(shown, story(spellAt(shown.failure, view.step)))),
    output !== undefined && longText(output, "output", event));
}

function rewindEntry({ to }) {
  const target = to ? stepLink(stepOfPrompt.get(to) ?? stepOfEvent(to)) : "its start";
  return el("li", "entry", el("p", "", "The conversation was rewound to ", target, ". The model no longer sees the steps since."));
}
