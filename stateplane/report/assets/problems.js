// What went wrong: what is still wrong when the session ends, and else the latest trouble on the way.

const MOST_PROBLEMS = 3;
const LAST_RUN = { failing: ["The last test run failed", "bad"], unfinished: ["The last test run has no verdict", "warn"] };
const FATES = { fixed: "fixed", gone: "removed while failing", dismissed: "dismissed" };
// What counts as a problem, worst first: its part of the state, its label, and how it is counted.
const PROBLEMS = [
  ["violations", "rule broken", "protected file", "changed"],
  ["open_failures", "failing", "test", "failing"],
  ["command_errors", "error", "command error", "open"],
  ["gaps", "not recorded", "gap", "in the record"],
];

/** The newest of each kind first. What the agent found broken comes last. */
function openProblems(state) {
  const problems = PROBLEMS.flatMap(([field, label]) => state[field].map(({ row, since }) => {
    const spell = spellAt(rowAt(row).failure, lastStep);
    return { row, label, spell, since: spell ? stepOfEvent(spell.since) : since };
  }).sort((a, b) => b.since - a.since));
  return problems.sort((a, b) => Boolean(a.spell?.preexisting) - Boolean(b.spell?.preexisting));
}

/** Where the page opens: at the start of the worst problem, or else at the end. */
function firstStepShown() {
  return openProblems(stateAt(lastStep))[0]?.since ?? Math.max(0, steps.findLastIndex(({ entries }) => entries.length));
}

function problemsCard(state) {
  const kinds = PROBLEMS.filter(([field]) => state[field].length);
  const problems = openProblems(state);
  // A checker has an error for each file, and one of them stands for its command.
  const titles = problems.map(({ row }) => rowAt(row).title);
  const shown = [...new Set(titles)].slice(0, MOST_PROBLEMS).map((title) => problems[titles.indexOf(title)]);
  const verdict = kinds.map(([field, , noun, verb]) => `${counted(state[field].length, noun)} ${verb}`).join(", ");
  const troubled = [...steps.keys()].filter((index) => hasMark(steps[index], FILTERS.problems[1]));
  const untested = data.runs.length ? lasting(editsBetween(data.runs.at(-1))) : [];
  return card("problems", "What went wrong",
    problems.length ? figure(verdict, "", "bad") : verdictOfLastRun(),
    el("ul", "", ...shown.map(problem)),
    problems.length > shown.length && el("p", "", stepLink(lastStep, `and ${number(problems.length - shown.length)} more`, "state")),
    el("div", "story", editLinks("Edited after the last test run", untested, "untested"), alongTheWay(troubled.length)),
    !problems.length && el("ul", "", ...troubled.slice(-MOST_PROBLEMS).reverse().map(trouble)));
}

/** A run can fail without naming a test. */
function verdictOfLastRun() {
  const run = steps.flatMap(({ entries }) => entries).findLast((entry) => entry.run)?.run;
  if (run in LAST_RUN) return figure(LAST_RUN[run][0], "", LAST_RUN[run][1]);
  return figure("No failure is open", run ? "the last test run passed" : "no test run is recorded");
}

function problem({ row, label, spell, since }, place) {
  const shown = rowAt(row);
  const course = story(spell, { withEdits: place === 0 }) ?? el("div", "story", "Since ", stepLink(since));
  return el("li", "row", chip(label, "bad"), rowText({ ...shown, title: brief(shown.title) }, course));
}

function trouble(index) {
  const step = steps[index];
  const rows = [...step.outcomes, ...step.entries.flatMap(({ row }) => row ?? [])].map(rowAt);
  const cause = rows.find(({ tone }) => tone === "bad") ?? rows.find(({ tone }) => tone === "warn");
  const error = cause?.detail || callsOf(step).find(({ failed }) => failed)?.outcome;
  const detail = [cause?.failure?.id?.split("::").at(-1), error].filter(Boolean).join(": ");
  return el("li", "row trouble", stepLink(index), rowText({ title: titleOf(step), detail }));
}

function alongTheWay(troubled) {
  if (!troubled) return null;
  const fates = Object.entries(FATES).map(([end, words]) => {
    const count = tests.filter(({ spells }) => spells.at(-1)?.end === end).length;
    return count && `${counted(count, "test")} ${words}`;
  });
  const show = button(`${counted(troubled, "step")} with a problem`, "link", () => showOnly("problems"));
  return el("p", "", "Along the way: ", ...joined([show, ...fates], ", "));
}
