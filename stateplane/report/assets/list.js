// The list of steps and its search. Only the rows in sight exist as elements.

const ROW_HEIGHT = 32;
const SPARE_ROWS = 6;
// A step is named after the first of these that it has.
const TITLE_KINDS = ["tool", "tests"];

let listed = [...steps.keys()];

function titleOf(step, index) {
  const rows = (step.events ?? []).map(([, row]) => rowAt(row));
  const kind = TITLE_KINDS.find((wanted) => rows.some(({ label }) => label === wanted));
  const untitled = isPrompt(step) ? (index ? "(no tool call)" : "(first prompt)") : "(end of the log)";
  if (!kind) return rows[0]?.title ?? untitled;
  const named = rows.filter(({ label }) => label === kind);
  return kind === "tool" && named.length > 1 ? `${named[0].title} (+${named.length - 1})` : named.at(-1).title;
}

function drawSteps() {
  const { scrollTop, clientHeight } = byId("steps");
  const first = Math.max(0, Math.floor(scrollTop / ROW_HEIGHT) - SPARE_ROWS);
  const count = Math.ceil(clientHeight / ROW_HEIGHT) + 2 * SPARE_ROWS;
  const rows = listed.slice(first, first + count).map((index, place) => {
    const step = steps[index];
    const link = el("a", "step",
      el("span", "number", String(index + 1)),
      el("span", "title", highlighted(titleOf(step, index))),
      ...(step.marks ?? []).map((mark) => chip(mark)));
    link.href = linkTo(index);
    link.tabIndex = -1;
    if (index === view.step) link.ariaCurrent = "step";
    return styled(link, { top: `${(first + place) * ROW_HEIGHT}px` });
  });
  byId("step-rows").replaceChildren(...rows);
}

function scrollToStep() {
  const list = byId("steps");
  byId("step-rows").style.height = `${listed.length * ROW_HEIGHT}px`;
  const top = Math.max(0, listed.indexOf(view.step)) * ROW_HEIGHT;
  const isFar = Math.abs(top - list.scrollTop) > 2 * list.clientHeight;
  list.scrollTop = isFar
    ? top - list.clientHeight / 2
    : clamp(list.scrollTop, top + 3 * ROW_HEIGHT - list.clientHeight, top - 2 * ROW_HEIGHT);
  drawSteps();
}

/** Keeps the steps whose events, changes, marks or new blocks hold the query. */
function filterSteps() {
  listed = [...steps.keys()];
  if (view.query) {
    const pattern = searchPattern();
    const rows = data.rows.map(([label, , title, detail]) => pattern.test(`${label} ${title} ${detail}`));
    const lines = data.lines.map((line) => pattern.test(line));
    listed = listed.filter((index) => {
      const { events = [], changes = [], marks = [], update, rules, cut } = steps[index];
      return (
        events.some(([, row]) => rows[row]) ||
        changes.some((row) => rows[row]) ||
        marks.some((mark) => pattern.test(mark)) ||
        [update, rules, cut?.opening, cut?.context, cut?.digest].some((block) => block?.some((line) => lines[line]))
      );
    });
  }
  byId("matches").textContent = view.query ? counted(listed.length, "step") : "";
}

/** The next listed step in this direction, if there is one. */
function neighbour(direction) {
  return direction > 0 ? listed.find((index) => index > view.step) : listed.findLast((index) => index < view.step);
}
