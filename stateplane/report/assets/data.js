// The recorded data, what the reader has chosen to see of it, and the ways to look things up in it.

const data = JSON.parse(document.getElementById("data").textContent);
const steps = data.steps.map((step) => ({ marks: [], entries: [], outcomes: [], ...step }));
const tests = data.failures.filter((failure) => "id" in failure);
const lastStep = steps.length - 1;
const view = { step: lastStep, tab: "step", theme: "", query: "", filter: "" };

// For each mark of a step: its label and its colour.
const MARKS = {
  request: ["user", "user"],
  task: ["task", "agent"],
  answer: ["answer", "agent"],
  violation: ["rule broken", "bad"],
  failing: ["tests failed", "bad"],
  failed: ["failed", "bad"],
  unfinished: ["tests unfinished", "warn"],
  passing: ["tests passed", "good"],
  edit: ["edit", "edit"],
  suspect: ["suspect text", "warn"],
  rewind: ["rewound", "cut"],
  compaction: ["compacted", "cut"],
  cut: ["prompt cut", "cut"],
};

const stepOfPrompt = new Map([...steps.entries()].reverse().map(([index, step]) => [step.prompt, index]));
const promptOf = (step) => data.prompts[step.prompt];
const callsOf = (step) => step.entries.filter(({ kind }) => kind === "call");
const hasMark = (step, marks) => marks.some((mark) => step.marks.includes(mark));

/** How many items come before the first that passes the test, in a list where all later ones do. */
function countBefore(items, test) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (test(items[middle])) high = middle;
    else low = middle + 1;
  }
  return low;
}

const stepOfEvent = (event) => Math.min(lastStep, countBefore(steps, (step) => step.event >= event));

const callAt = (event) => callsOf(steps[stepOfEvent(event)]).find((call) => call.event === event);

/** The edits after one event and before another, as [event, path, change]. */
function editsBetween(after, before = Infinity) {
  const placeOf = (bound) => countBefore(data.edits, ([event]) => event >= bound);
  return data.edits.slice(placeOf(after + 1), placeOf(before));
}

/** Without those of files that came and went. */
function lasting(edits) {
  const [first, last] = [edits.toReversed(), edits].map((all) => new Map(all.map(([, path, change]) => [path, change])));
  return edits.filter(([, path]) => first.get(path) !== "created" || last.get(path) !== "deleted");
}

function rowAt(index) {
  const [label, tone, title, detail, failure] = data.rows[index];
  return { label, tone, title, detail, failure: data.failures[failure] };
}

/** The rows of state that hold at a step, by their part's field. `since` is the step that each item began at. */
function stateAt(index) {
  const parts = Object.fromEntries(data.parts.map(([field]) => [field, []]));
  for (const [row, since, first, until = Infinity] of data.spans) {
    if (first > index) break;
    if (index < until) parts[data.rows[row][0]].push({ row, since });
  }
  return parts;
}

/** A long text's parts: one if it is whole, two if its middle is left out, none if it was pruned. */
function piecesOf(id) {
  return [data.texts[id] ?? []].flat().filter((piece) => typeof piece === "string");
}

const firstLine = (id) => (piecesOf(id)[0] ?? "").slice(0, 300).replace(/\s+/g, " ").trim();

/** For a narrow place: with no `cd` in front, and only the end of a deep path. */
const brief = (title) => title.replace(/^cd \S+ && /, "").replace(/(?<!\S)[\w.@~-]*(?:\/[\w.@-]+){2,}(?=(?:\/[^\s/]+){2})/g, "…");

function titleOf(step) {
  const calls = callsOf(step);
  const call = calls.find(({ failed }) => failed) ?? calls[0];
  const start = call?.resumes && callAt(call.resumes);
  if (call) return brief(start ? `${start.title} (continued)` : call.title) + (calls.length > 1 ? ` (and ${calls.length - 1} more)` : "");
  if (step.marks.includes("compaction")) return "The host compacted the conversation";
  if (step.marks.includes("rewind")) return "The conversation was rewound";
  const said = step.entries.findLast((entry) => "words" in entry);
  if (said) return firstLine(said.words) || "Words that are not in this page";
  const rows = step.entries.map(({ row }) => rowAt(row));
  return (rows.findLast(({ label }) => label === "Tests") ?? rows[0])?.title ?? "No reply is recorded";
}
