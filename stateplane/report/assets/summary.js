// The top of the page: what was asked, what the session changed, and what it cost.

const MOST_IN_CARD = 4;

function showHeader() {
  document.title = `${data.session} · StatePlane`;
  byId("session").textContent = data.session;
  const request = steps.flatMap(({ entries }) => entries).find(({ kind }) => kind === "request");
  byId("request").textContent = request ? firstLine(request.words) : "";
  const others = data.otherWorkspaces;
  const facts = [
    counted(steps.length, "step"),
    counted(data.runs.length, "test run"),
    others.length && `workspace ${data.workspace}`,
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
    card("files", "Files changed", figure(number(files.length)), ...names(files.sort((a, b) => b.since - a.since), (path) => (path.startsWith("/") ? brief(path) : path))),
    state.constraints.length && card("rules", "Rules", ...names(state.constraints)));
  byId("summary").append(problemsCard(state), work, ...(data.usage.prompts ? [tokensCard(data.usage)] : []));
}

function tokensCard(usage) {
  const [read, write] = usage.prices;
  const share = usage.counted < usage.prompts ? `, in ${number(usage.counted)} of ${counted(usage.prompts, "call")}` : "";
  const line = (name, value) => el("p", "pair", name, el("b", "", value));
  const real = [
    figure(compact(usage.input), `input, as the provider counted${share}`),
    line("From the cache", percent(usage.cached, usage.input)),
    line("Input at cache prices", compact(usage.billed)),
    line("Output", compact(usage.output)),
    el("h2", "apart", "StatePlane's estimate"),
  ];
  const isObserved = usage.observed === usage.prompts;
  const sent = isObserved ? "Would have sent" : "Sent";
  return card("tokens", "Tokens",
    ...(usage.counted ? real : [figure(compact(usage.sent), isObserved ? "with StatePlane, estimated" : "sent, estimated")]),
    line("Whole transcript", compact(usage.full)),
    line(sent, usage.counted ? `${compact(usage.sent)}, ${usage.saving}` : usage.saving),
    line("Cost at cache prices", usage.billSaving),
    usage.observed && usage.observed < usage.prompts &&
      el("p", "faint", `${number(usage.observed)} of ${counted(usage.prompts, "prompt")} only would have been sent.`),
    el("p", "faint", `Cache prices: read ×${read}, write ×${write}`));
}

function card(id, title, ...content) {
  return Object.assign(el("section", "card", el("h2", "", title), ...content), { id });
}

function figure(value, aside, tone = "") {
  return el("p", `figure ${tone}`, `${value} `, aside && el("small", "", aside));
}

function names(items, shorten = String) {
  const shown = items.slice(0, MOST_IN_CARD).map(({ row, since }) => {
    const { title, detail } = rowAt(row);
    return Object.assign(stepLink(since, shorten(title)), { className: "name", title: `${title}\n${detail}` });
  });
  const rest = items.length - MOST_IN_CARD;
  return rest > 0 ? [...shown, el("p", "", stepLink(lastStep, `and ${number(rest)} more`, "state"))] : shown;
}
