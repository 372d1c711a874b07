// What the model had before it at the chosen step, and the receipt for StatePlane's part of that.

// For each form that an earlier step can have: its colour, and what it means.
const FORMS = {
  whole: ["good", "sent as it was"],
  thinned: ["warn", "only some passages were sent"],
  listed: ["full", "left out, but the model can recall its output"],
};
const RECENT = ["whole", "recent", []];
const BLOCKS = { digest: "Summary of old steps", opening: "Goals and rules", context: "Context", update: "Update", rules: "New rules" };
const NO_PROMPT = data.usage.prompts
  ? "No prompt is recorded at this step."
  : "No prompt is recorded in this session. Under hooks or pytest alone, StatePlane does not see the model's requests.";
const PRUNED = "This prompt's context was pruned from the store.";

/** A message has no prompt of its own, so it shows the one that carried it. */
function promptShown() {
  const { prompt, subAgent, conversation } = steps[view.step];
  if (prompt || !hasMark(steps[view.step], ["request", "task", "compaction", "rewind"])) return prompt;
  const isOwn = (step) => step.subAgent === subAgent && step.conversation === conversation;
  return steps.find((step, index) => index > view.step && step.prompt && isOwn(step))?.prompt;
}

/** The prompts whose blocks this one holds, newest first. The last made the cut. */
function chainOf(event) {
  const chain = [];
  for (; event in data.prompts; event = data.prompts[event].previous) chain.push(event);
  return chain;
}

const cutOf = (event) => data.prompts[chainOf(event).at(-1)].cut;

/** Each earlier step of a prompt's transcript, newest first. Its form is that of the last cut. */
function earlierSteps(event) {
  const forms = (cutOf(event)?.forms ?? []).flatMap(([count, ...form]) => new Array(count).fill(form));
  const named = [];
  for (let prompt = data.prompts[event]; prompt && !named[0]; prompt = data.prompts[prompt.parent]) {
    const { firstNew, newSteps = [], parent } = prompt;
    newSteps.forEach((calls, place) => (named[firstNew + place] ??= { calls, follows: place ? null : parent }));
  }
  return Array.from({ length: Math.max(named.length, forms.length) }, (_, place) => {
    const [form, reason, kept] = forms[place] ?? RECENT;
    return { calls: [], ...named[place], form, reason, kept };
  }).reverse();
}

function earlierItem({ calls, follows, form, reason, kept }) {
  const first = calls.find(Boolean);
  const index = first ? stepOfEvent(first) : follows && stepOfPrompt.get(follows);
  const isKnown = Number.isInteger(index);
  const shown = { title: isKnown ? titleOf(steps[index]) : "A reply with no call", detail: `Because ${data.formReasons[reason]}.` };
  const passages = kept.map((id, place) => {
    const call = calls[place] && callAt(calls[place]);
    const name = call && kept.length > 1 ? ` of ${call.title}` : "";
    if (id === null) return note(`All of the output${name} was kept.`);
    return el("div", "", note(`The output${name} was sent as:`), longText(id, "passage"));
  });
  return el("li", "row earlier", chip(form, FORMS[form][0]), rowText(shown, ...passages), isKnown && stepLink(index));
}

function earlierList(event) {
  const { unnamed, dropped } = cutOf(event) ?? {};
  if (data.prompts[event].held) return [note("The provider holds this conversation, so no step could be shortened.")];
  if (unnamed) return [note(`An earlier release recorded this prompt. It left out ${counted(dropped, "step")}, and did not say which.`)];
  const all = earlierSteps(event);
  const list = el("div");
  const choices = ["", ...Object.keys(FORMS)].map((form) => {
    const own = all.filter((step) => !form || step.form === form);
    const choice = button(`${number(own.length)} ${form || "in all"}`, "", () => {
      for (const other of choices) other.ariaPressed = other === choice;
      list.replaceChildren(form && note(`${form[0].toUpperCase()}${form.slice(1)}: ${FORMS[form][1]}.`), paged(own, earlierItem, 20));
    });
    return Object.assign(choice, { disabled: !own.length });
  });
  choices[0].click();
  return all.length ? [heading("Earlier steps"), el("div", "choices", ...choices), list] : [];
}

function promptFacts(event) {
  const { sent, full, observed, counted: [input, cached, output] = [] } = data.prompts[event];
  const [own, cut] = [stepOfPrompt.get(event), chainOf(event).at(-1)];
  const verb = observed ? "would have been sent" : "were sent";
  return [
    own !== view.step && note("The model first saw this at ", stepLink(own, undefined, "prompt"), ", whose prompt is shown."),
    el("p", "lead", `About ${number(sent)} tokens ${verb}, against ${number(full)} for the whole transcript.`),
    input !== undefined && el("p", "lead",
      `The provider counted ${number(input)} input tokens, ${number(cached)} of them from the cache ` +
      `(${percent(cached, input)}), and ${number(output)} output tokens.`),
    data.prompts[cut].because && note("The context dates from ", stepLink(stepOfPrompt.get(cut), undefined, "prompt"), `, when ${data.prompts[cut].because}.`),
  ];
}

function blockItem([name, lines, event]) {
  const index = stepOfPrompt.get(event);
  const text = lines.map((line) => data.lines[line]).join("\n");
  const age = event && (index === view.step ? "new at this step" : `from step ${index + 1}`);
  return el("li", "block", el("h4", "", `${BLOCKS[name]} `, age && el("span", "faint", age)), el("pre", "", highlighted(text)));
}

function blocksOf(prompt, event) {
  const blocks = { ...prompt.cut, ...prompt };
  return Object.keys(BLOCKS).reverse().filter((name) => blocks[name]).map((name) => [name, blocks[name], event]);
}

function withoutPrompt(panelOf) {
  if (view.step !== lastStep) return [note(NO_PROMPT)];
  return [note(`${NO_PROMPT} This is for the context that a model would get now.`), ...panelOf(data.nextContext)];
}

function promptPanel() {
  const event = promptShown();
  if (!event) return withoutPrompt((next) => [paged(blocksOf(next), blockItem)]);
  if (!cutOf(event)) return [...promptFacts(event), warning(PRUNED)];
  const blocks = chainOf(event).flatMap((own) => blocksOf(data.prompts[own], own));
  return [
    ...promptFacts(event),
    ...earlierList(event),
    heading("What StatePlane added", "newest first"),
    data.hasOutputs ? paged(blocks, blockItem) : note("It quotes outputs, so this page leaves it out."),
  ];
}

function receiptPanel() {
  const event = promptShown();
  if (!event) return withoutPrompt(({ receipt }) => receiptItems(receipt));
  const { receipt, noReceipt } = cutOf(event) ?? {};
  if (!receipt) return [warning(noReceipt ?? PRUNED)];
  const shortened = earlierSteps(event).filter(({ form }) => form !== "whole");
  const [first, ...rest] = receiptItems(receipt);
  return [
    first,
    note("It dates from ", stepLink(stepOfPrompt.get(chainOf(event).at(-1)), undefined, "receipt"), ". The Prompt tab has each update since."),
    ...(shortened.length ? [heading("Steps that were thinned or left out", number(shortened.length), "warn"), paged(shortened, earlierItem, 5)] : []),
    ...rest,
  ];
}

function receiptItems({ tokens, budget, warnings, included, excluded }) {
  const byReason = (verdict, rows, tone) =>
    Object.entries(data.itemReasons).flatMap(([reason, why]) =>
      group(`${verdict}: ${why}`, rows.map(rowAt).filter(({ label }) => label === reason), (row) => el("li", "row", rowText(row)), tone));
  return [
    el("p", "lead", `The context takes ${number(tokens)} tokens of a budget of ${number(budget)}.`),
    ...warnings.map((text) => warning(`Warning: ${text}`)),
    ...byReason("Left out", excluded, "warn"),
    ...byReason("Included", included, "good"),
  ];
}
