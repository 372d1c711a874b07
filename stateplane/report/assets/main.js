// Choosing what to see: by link, by key, or by button.

/** Takes any of `step`, `tab` and `theme`. The options are those of `writeAddress`. */
function goTo(choice, options) {
  choose(choice);
  writeAddress(options);
}

function choose({ step = view.step, tab = view.tab, theme = view.theme }) {
  Object.assign(view, { step, tab, theme });
  document.documentElement.dataset.theme = theme;
  if (!steps.length) return;
  cursor.style.left = middleOf(step);
  scrollToStep();
  showDetail();
  showCount();
}

/** Goes where a link leads, in a way that the Back button can undo. */
function follow(choice) {
  // Back must find the place that was left, though its address may not be written yet.
  writeAddress();
  goTo(choice, { isNew: true });
  reveal();
}

function reveal() {
  openList(false);
  byId("explorer").scrollIntoView({ block: phone.matches ? "start" : "nearest" });
}

function followAddress() {
  clearTimeout(addressTimer);
  const { step, tab, theme } = readAddress(location.hash);
  choose({ step: step ?? firstStepShown(), tab, theme });
  if (step !== undefined && steps.length) reveal();
}

function switchTheme() {
  const isDark = view.theme ? view.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  view.theme = document.documentElement.dataset.theme = isDark ? "light" : "dark";
  // Drawing the step again would close what the reader has opened.
  for (const link of document.querySelectorAll("a[href]")) {
    const { step, tab } = readAddress(link.hash);
    link.href = linkTo(step, tab);
  }
  writeAddress();
}

const move = (direction) => (event) => goTo({ step: neighbour(direction) }, { isRepeat: event.repeat });
const clearSearch = () => search((byId("search").value = ""));
const KEYS = {
  ArrowLeft: move(-1),
  k: move(-1),
  ArrowRight: move(1),
  j: move(1),
  Home: () => goTo({ step: listed[0] }),
  End: () => goTo({ step: listed.at(-1) }),
  "/": () => byId("search").select(),
  Escape: clearSearch,
  t: switchTheme,
  ...Object.fromEntries(Object.keys(TABS).map((tab, place) => [place + 1, () => goTo({ tab })])),
};
const SEARCH_KEYS = {
  Enter: (event) => nextMatch(event.shiftKey ? -1 : 1),
  ArrowDown: move(1),
  ArrowUp: move(-1),
  Escape: () => {
    clearSearch();
    byId("search").blur();
  },
};

function listen() {
  for (const [tab, [name]] of Object.entries(TABS)) {
    byId("tabs").append(Object.assign(button(name, "", () => goTo({ tab })), { role: "tab", value: tab }));
  }
  for (const [value, [name]] of Object.entries(FILTERS)) byId("filter").add(new Option(name, value));
  byId("filter").onchange = (event) => showOnly(event.target.value);
  byId("search").oninput = (event) => search(event.target.value);
  byId("earlier").onclick = move(-1);
  byId("later").onclick = move(1);
  byId("match-before").onclick = () => nextMatch(-1);
  byId("match-after").onclick = () => nextMatch(1);
  byId("list-toggle").onclick = () => {
    const wasOpen = byId("explorer").classList.contains("listing");
    reveal();
    openList(!wasOpen);
  };
  byId("steps").onscroll = drawSteps;
  new ResizeObserver(scrollToStep).observe(byId("steps"));
  addEventListener("hashchange", followAddress);
  addEventListener("click", (event) => {
    const link = event.target.closest("a");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    follow(readAddress(link.hash));
  });
  addEventListener("keydown", (event) => {
    const action = (event.target === byId("search") ? SEARCH_KEYS : KEYS)[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    event.preventDefault();
    action(event);
  });
}

// The address decides what is in sight after a reload.
history.scrollRestoration = "manual";
view.theme = readAddress(location.hash).theme ?? "";
byId("theme").onclick = switchTheme;
showHeader();
if (steps.length) {
  showSummary();
  showTimeline();
  showHistories();
  listen();
} else {
  byId("summary").parentNode.replaceChildren(note("Nothing is recorded in this session yet."));
}
followAddress();
