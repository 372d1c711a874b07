// The top of the page: what is wrong when the session ends, what it changed, and what it cost.

const MOST_PROBLEMS = 3;
const MOST_IN_CARD = 4;
// What counts as a problem, worst first: its part of the state, its label, and how it is counted.
const PROBLEMS = [
  ["violations", "rule broken", "protected file", "changed"],
  ["open_failures", "failing", "test", "failing"],
  ["command_errors", "command", "command", "failing"],
  ["gaps", "not recorded", "gap", "in the record"],
];

function showHeader() {
  document.title = `${data.session} · StatePlane`;
  byId("session").textContent = data.session;
  const others = data.otherWorkspaces;
  const facts = [
    counted(steps.length, "step"),
    counted(data.runs.length, "test run"),
    (others.length || data.workspace !== "default") && `workspace ${data.workspace}`,
    others.length && `other workspaces, not shown: ${someOf(others)}`,
  ];
  byId("facts").textContent = facts.filter(Boolean).join(" · ");
  const shortened = data.texts.filter(Array.isArray).length;
  const leftOut = data.hasOutputs
    ? shortened && `To keep this page small, the middle of ${counted(shortened, "long text")} is left out. Search does not cover it.`
    : "This page leaves out outputs, inputs and diffs.";
  if (leftOut) byId("facts").after(Object.assign(warning(leftOut), { id: "left-out" }));
}

function showSummary() {
  const state = stateAt(lastStep);
  const files = state.touched_files.map((file) => {
    const edit = data.edits.findLast(([, path]) => path === rowAt(file.row).title);
    return { ...file, since: edit ? stepOfEvent(edit[0]) : file.since };
  });
  const work = el("div", "stack",
    card("files", "Files changed", figure(number(files.length)), ...names(files.toReversed())),
    state.constraints.length && card("rules", "Rules", ...names(state.constraints)));
  byId("summary").append(problemsCard(state), work, ...(data.usage.prompts ? [tokensCard(data.usage)] : []));
}

function problemsCard(state) {
  const kinds = PROBLEMS.filter(([field]) => state[field].length);
  const problems = kinds.flatMap(([field, label]) => state[field].map((item) => ({ ...item, label })));
  const verdict = kinds.map(([field, , noun, verb]) => `${counted(state[field].length, noun)} ${verb}`).join(", ");
  const untested = data.runs.length ? editsBetween(data.runs.at(-1)) : [];
  return card("problems", "What went wrong",
    problems.length ? figure(verdict, "", "bad") : figure("No failure is open", data.runs.length ? "" : "no test run is recorded"),
    el("ul", "", ...problems.slice(0, MOST_PROBLEMS).map(problem)),
    problems.length > MOST_PROBLEMS && el("p", "", stepLink(lastStep, `and ${number(problems.length - MOST_PROBLEMS)} more`, "state")),
    el("div", "story", editLinks("Edited after the last test run", untested, "untested"), alongTheWay()));
}

function problem({ row, since, label }) {
  const shown = rowAt(row);
  const course = shown.test ? story(spellAt(shown.test, lastStep)) : el("div", "story", "since ", stepLink(since));
  return el("li", "row", rowText(shown, course), chip(label, "bad"));
}

function alongTheWay() {
  const troubled = steps.filter((step) => hasMark(step, FILTERS.problems[1])).length;
  const fixed = data.tests.filter(({ spells }) => spells.at(-1)?.end === "fixed").length;
  if (!troubled) return null;
  const show = button(`${counted(troubled, "step")} with a problem`, "link", () => showOnly("problems"));
  return el("p", "", "Along the way: ", show, fixed && `, ${counted(fixed, "test")} fixed`);
}

function tokensCard(usage) {
  const [read, write] = usage.prices;
  const share = usage.counted < usage.prompts ? `, in ${number(usage.counted)} of ${counted(usage.prompts, "call")}` : "";
  const real = usage.counted && [
    figure(compact(usage.input), `input, as the provider counted${share}`),
    el("p", "", `${percent(usage.cached, usage.input)} from the cache · ${compact(usage.output)} output`),
    el("p", "", `Input billed as ${compact(usage.billed)} plain tokens`),
  ];
  const verb = usage.observed === usage.prompts ? "would have sent" : "sent";
  const estimate = [
    real ? el("p", "apart", `StatePlane ${verb} about ${compact(usage.sent)}`) : figure(compact(usage.sent), `StatePlane ${verb}, estimated`),
    el("div", "meter", styled(el("div"), { width: percent(Math.min(usage.sent, usage.full), usage.full) })),
    el("p", "", `Against the whole transcript's ${compact(usage.full)}: ${usage.saving}`),
    el("p", "", `Cost with caching, estimated: ${usage.billSaving}`),
    usage.observed && usage.observed < usage.prompts &&
      el("p", "faint", `${number(usage.observed)} of ${counted(usage.prompts, "prompt")} only would have been sent.`),
  ];
  const prices = el("p", "faint", `A cache read costs ${read} of a plain token, and a write ${write}.`);
  return card("tokens", "Tokens", ...(real || []), ...estimate, prices);
}

function card(id, title, ...content) {
  return Object.assign(el("section", "card", el("h2", "", title), ...content), { id });
}

function figure(value, aside, tone = "") {
  return el("p", `figure ${tone}`, `${value} `, aside && el("small", "", aside));
}

function names(items) {
  const shown = items.slice(0, MOST_IN_CARD).map(({ row, since }) => {
    const { title, detail } = rowAt(row);
    return Object.assign(stepLink(since, title), { className: "name", title: detail });
  });
  const rest = items.length - MOST_IN_CARD;
  return rest > 0 ? [...shown, el("p", "", stepLink(lastStep, `and ${number(rest)} more`, "state"))] : shown;
}
