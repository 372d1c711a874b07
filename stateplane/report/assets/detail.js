// The chosen step: what changed, the state then, the blocks that were sent, and their receipt.

const TABS = [
  ["Changes", changesPanel],
  ["State", statePanel],
  ["Prompt", promptPanel],
  ["Receipt", receiptPanel],
];
const NO_PROMPT = "No prompt is recorded at this step.";
const PRUNED = "This prompt's context was pruned from the store.";

const clock = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" }).format;

function showDetail() {
  const step = steps[view.step];
  const facts = [
    `event ${step.event}`,
    step.time && clock(step.time * 1000),
    step.actor,
    isPrompt(step) && `about ${number(step.sent)} tokens ${sentVerb(step.observed)} (full replay: ${number(step.full)})`,
  ];
  byId("step-link").textContent = `Step ${view.step + 1} of ${steps.length}`;
  byId("step-link").href = linkTo(view.step);
  byId("step-facts").textContent = facts.filter(Boolean).join(" · ");
  byId("earlier").disabled = neighbour(-1) === undefined;
  byId("later").disabled = neighbour(1) === undefined;
  [...byId("tabs").children].forEach((tab, place) => (tab.ariaSelected = place === view.tab));
  byId("panel").replaceChildren(...TABS[view.tab][1](step).filter(Boolean));
  byId("panel").scrollTop = 0;
}

function rowItem(index, before, after) {
  const { title, detail } = rowAt(index);
  const text = el("div", "text", el("div", "title", highlighted(title)), detail && el("div", "faint", highlighted(detail)));
  return el("li", "row", before, text, after);
}

function labelledItem(index, after) {
  const { label, tone } = rowAt(index);
  return rowItem(index, el("span", "kind", chip(label, tone)), after);
}

const title = (text, aside, tone = "") => el("h3", tone, text, aside && el("span", "faint", aside));

function group(text, items, render, tone) {
  return items.length ? [title(text, number(items.length), tone), paged(items, render)] : [];
}

function changesPanel({ events = [], changes = [], cut }) {
  const eventItem = ([event, row]) => labelledItem(row, el("span", "faint", `#${event}`));
  return [
    cut?.summary && note(`This prompt has ${cut.summary}.`, "cut"),
    ...group("What changed in the state", changes, (row) => labelledItem(row)),
    ...group("What happened", events, eventItem),
    !events.length && note("No tool call or other event led to this step."),
  ];
}

function statePanel() {
  const state = stateAt(view.step);
  const item = ({ row, since }) => {
    const link = since === view.step ? chip("new", "patch") : el("a", "faint", `since step ${since + 1}`);
    return rowItem(row, null, Object.assign(link, { href: linkTo(since) }));
  };
  const groups = data.parts.flatMap(([field, heading, tone]) => group(heading, state[field], item, tone));
  return groups.length ? groups : [note("Nothing is known yet.")];
}

/** The steps whose blocks this step's prompt holds: its last cut first, then each update. */
function blockSteps() {
  const chain = [];
  for (let index = view.step; index !== undefined; index = steps[index].previous) {
    if (steps[index].cut || steps[index].update || steps[index].rules) chain.push(index);
  }
  return chain.reverse();
}

function block(name, lines, index) {
  const text = lines.map((line) => data.lines[line]).join("\n");
  const isNew = index === view.step;
  const age = isNew ? "new at this step" : `from step ${index + 1}`;
  return el("li", "", title(name, age), el("pre", isNew ? "new" : "", highlighted(text)));
}

function promptPanel(step) {
  const chain = blockSteps();
  if (!chain.length) return [note(NO_PROMPT)];
  const blocks = chain.flatMap((index) => {
    const { cut = {}, update, rules } = steps[index];
    return [["Digest", cut.digest], ["Rules", cut.opening], ["Context", cut.context], ["Update", update], ["New rules", rules]]
      .filter(([, lines]) => lines)
      .map(([name, lines]) => [name, lines, index]);
  });
  const lead = isPrompt(step)
    ? `These blocks ${step.observed ? "would have been" : "were"} sent beside the conversation's own messages. The newest is first.`
    : `${NO_PROMPT} This is the context that a model would get.`;
  return [
    note(lead),
    paged(blocks.reverse(), (parts) => block(...parts)),
    !steps[chain[0]].cut?.context && note(PRUNED, "warn"),
  ];
}

function receiptPanel(step) {
  const [first, ...updates] = blockSteps();
  if (first === undefined) return [note(NO_PROMPT)];
  const { receipt, noReceipt } = steps[first].cut ?? {};
  if (!receipt) return [note(noReceipt ?? PRUNED, "warn")];
  const byReason = (verdict, rows, tone) =>
    Object.entries(data.reasons).flatMap(([reason, why]) =>
      group(`${verdict}: ${why}`, rows.filter((row) => data.rows[row][0] === reason), (row) => rowItem(row), tone));
  const context = isPrompt(step)
    ? `The context dates from step ${first + 1}, and`
    : `${NO_PROMPT} The context that a model would get`;
  const since = updates.length ? ` The Prompt tab has the ${counted(updates.length, "update")} since.` : "";
  return [
    note(`${context} takes ${number(receipt.tokens)} of ${number(receipt.budget)} tokens.${since}`),
    ...receipt.warnings.map((warning) => note(`Warning: ${warning}`, "warn")),
    ...byReason("Left out", receipt.excluded, "warn"),
    ...byReason("Included", receipt.included, "good"),
    note(`Context hash ${receipt.hash}`),
  ];
}
