// The top of the page: where the session stands at its end.

const MOST_IN_CARD = 3;

function showHeader() {
  document.title = `${data.session} · StatePlane`;
  byId("session").textContent = data.session;
  const others = data.otherWorkspaces;
  const facts = [
    counted(steps.length, "step"),
    counted(data.runSteps.length, "test run"),
    counted(data.events, "event"),
    (others.length || data.workspace !== "default") && `workspace ${data.workspace}`,
    others.length && `not shown: ${others.slice(0, 10).join(", ")}${others.length > 10 ? ", …" : ""}`,
  ];
  byId("facts").textContent = facts.filter(Boolean).join(" · ");
}

function showSummary() {
  const state = stateAt(lastStep);
  const { open_failures: failing, violations: broken, constraints: rules, command_errors: errors } = state;
  const fixed = data.tests.filter(([, standing]) => standing === "fixed").length;
  const undone = new Set(data.undoneFiles);
  const changed = state.touched_files.filter((file) => !undone.has(rowAt(file.row).title));
  const tested = data.runSteps.length > 0;
  const rulesFigure = broken.length
    ? figure(number(rules.length), counted(broken.length, "violation"), "bad")
    : figure(number(rules.length), rules.length ? "no violation" : "none set");
  byId("summary").append(
    card("failures", "Open failures",
      figure(number(failing.length), tested ? `${number(fixed)} fixed` : "no test run",
        failing.length ? "bad" : tested ? "good" : ""),
      ...links(failing),
      errors.length && el("p", "faint", `${counted(errors.length, "other command")} failing`)),
    card("rules", "Rules", rulesFigure,
      ...links([...broken.map((item) => ({ ...item, tone: "bad" })), ...rules])),
    card("files", "Files changed", figure(number(changed.length)), ...links(changed.toReversed())),
    tokensCard(data.usage),
  );
}

function tokensCard(usage) {
  if (!usage.prompts) {
    return card("tokens", "Tokens sent", figure("–"), el("p", "faint", "No prompt is recorded."));
  }
  const allObserved = usage.observed === usage.prompts;
  const share = styled(el("div"), { width: `${Math.min(100, (100 * usage.sent) / (usage.full || 1))}%` });
  const cached = el("p", "faint", `Cached cost, estimated: ${usage.cachedSaving}`);
  cached.title =
    `${number(usage.cachedSent)} against ${number(usage.cachedFull)} plain tokens, ` +
    "at the policy's cache prices, if a cut loses the cache";
  const total = figure(compact(usage.sent), `full replay: ${compact(usage.full)}`);
  total.title = `${number(usage.sent)} against ${number(usage.full)}`;
  return card("tokens", allObserved ? "Tokens that would have been sent, estimated" : "Tokens sent, estimated",
    total,
    el("div", "meter", share),
    el("p", "", `Against a full replay: ${usage.saving}`),
    cached,
    usage.reported ? el("p", "faint", `The provider counted: ${usage.reported}`) : null,
    usage.observed && !allObserved &&
      el("p", "faint", `${number(usage.observed)} of ${counted(usage.prompts, "prompt")} only would have been sent.`));
}

function card(id, title, ...content) {
  return Object.assign(el("section", "card", el("h2", "", title), ...content), { id });
}

function figure(value, aside, tone = "") {
  return el("p", `figure ${tone}`, value, aside && el("small", "", aside));
}

function links(items) {
  const shown = items.slice(0, MOST_IN_CARD).map(({ row, since, tone }) => {
    const { label, title, detail } = rowAt(row);
    const nameAt = label === "constraints" ? 0 : Math.max(0, title.lastIndexOf("/"), title.lastIndexOf("::"));
    const link = el("a", tone, el("span", "", title.slice(0, nameAt)), el("span", "", title.slice(nameAt)));
    link.onclick = () => goTo(since, { tab: 0, reveal: true });
    return Object.assign(link, { href: linkTo(since), title: `${title}\n${detail}` });
  });
  if (items.length > MOST_IN_CARD) {
    const rest = el("a", "gone", el("span", "", `and ${number(items.length - MOST_IN_CARD)} more`));
    rest.onclick = () => goTo(lastStep, { tab: 1, reveal: true });
    shown.push(Object.assign(rest, { href: linkTo(lastStep) }));
  }
  return shown;
}
