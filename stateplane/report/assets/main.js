// Choosing a step: by link, by key, or by search.

// Browsers ignore a page that rewrites its address on every repeat of a held key.
const ADDRESS_DELAY_MS = 120;
let addressTimer;

function goTo(index, { tab = view.tab, reveal = false } = {}) {
  if (index === undefined) return;
  Object.assign(view, { step: index, tab });
  draw();
  if (reveal) byId("explorer").scrollIntoView({ block: "nearest" });
  clearTimeout(addressTimer);
  // A rewrite that is not needed could land after the Back button, and undo it.
  if (stepIn(location.hash) === index) return;
  addressTimer = setTimeout(() => history.replaceState(null, "", linkTo(view.step)), ADDRESS_DELAY_MS);
}

function draw() {
  cursor.style.left = middleOf(view.step);
  scrollToStep();
  showDetail();
}

function stepIn(address) {
  const match = /#step=(\d+)$/.exec(address);
  return match ? clamp(Number(match[1]) - 1, 0, lastStep) : undefined;
}

function search(query) {
  view.query = query.trim();
  filterSteps();
  showHistories();
  if (listed.length && !listed.includes(view.step)) goTo(listed[0]);
  else draw();
}

function switchTheme() {
  const root = document.documentElement;
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = isDark ? "light" : "dark";
}

const move = (direction) => () => goTo(neighbour(direction));
const KEYS = {
  ArrowLeft: move(-1),
  k: move(-1),
  ArrowRight: move(1),
  j: move(1),
  Home: () => goTo(listed[0]),
  End: () => goTo(listed.at(-1)),
  "/": () => byId("search").select(),
  Escape: () => search((byId("search").value = "")),
  t: switchTheme,
  ...Object.fromEntries(TABS.map((_, tab) => [tab + 1, () => goTo(view.step, { tab })])),
};
const SEARCH_KEYS = {
  Enter: () => goTo(neighbour(1) ?? listed[0]),
  ArrowDown: move(1),
  ArrowUp: move(-1),
  Escape: () => {
    KEYS.Escape();
    byId("search").blur();
  },
};

function listen() {
  for (const [tab, [name]] of TABS.entries()) {
    const onclick = () => goTo(view.step, { tab });
    byId("tabs").append(Object.assign(el("button", "", name), { role: "tab", onclick }));
  }
  byId("earlier").onclick = move(-1);
  byId("later").onclick = move(1);
  byId("search").oninput = (event) => search(event.target.value);
  byId("steps").onscroll = drawSteps;
  new ResizeObserver(drawSteps).observe(byId("steps"));
  addEventListener("hashchange", () => goTo(stepIn(location.hash)));
  addEventListener("click", (event) => {
    // A link to the address that the page has already fires no hashchange.
    const link = event.target.closest("a");
    if (link && link.hash === location.hash) goTo(stepIn(link.hash));
    else if (link) clearTimeout(addressTimer);
  });
  addEventListener("keydown", (event) => {
    const action = (event.target === byId("search") ? SEARCH_KEYS : KEYS)[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    event.preventDefault();
    action();
  });
}

byId("theme").onclick = switchTheme;
showHeader();
showSummary();
if (steps.length) {
  const linked = stepIn(location.hash);
  view.step = linked ?? lastStep;
  showTimeline();
  showHistories();
  listen();
  draw();
  if (linked !== undefined) byId("explorer").scrollIntoView({ block: "nearest" });
} else {
  for (const id of ["timeline", "explorer", "tests"]) byId(id).hidden = true;
  byId("summary").after(note("Nothing is recorded in this session yet."));
}
