// Narrowing the steps, by kind or by a search, and going from match to match.

const FILTERS = {
  problems: ["Problems", ["failed", "failing", "unfinished", "violation", "suspect"]],
  edits: ["Edits", ["edit"]],
  tests: ["Test runs", ["failing", "passing", "unfinished"]],
  messages: ["Messages", ["request", "task", "answer"]],
  cuts: ["Cuts", ["cut", "compaction", "rewind"]],
};

function narrow() {
  const pattern = searchPattern();
  const holdsQuery = (entry) => searchedIn(entry).some((text) => pattern.test(text));
  listed = [...steps.keys()].filter((index) => {
    const step = steps[index];
    if (view.filter && !hasMark(step, FILTERS[view.filter][1])) return false;
    return !view.query || step.entries.some(holdsQuery) || outcomesOf(step).some(holdsQuery);
  });
  const step = listed.includes(view.step) ? view.step : (listed[0] ?? view.step);
  goTo({ step, tab: view.query ? "step" : view.tab }, { isRepeat: true });
}

function search(query) {
  view.query = query.trim();
  narrow();
  showHistories();
  const first = byId("panel").querySelector("mark");
  // Only the panel scrolls, so that the field stays under the reader's eyes.
  if (first) byId("panel").scrollTop = first.offsetTop - byId("panel").clientHeight / 2;
}

function showOnly(filter) {
  view.filter = byId("filter").value = filter;
  narrow();
  reveal();
}

function nextMatch(direction) {
  if (!view.query || !listed.length) return;
  const marksNow = () => [...byId("panel").querySelectorAll("mark")];
  const isHidden = view.tab !== "step" || byId("panel").querySelector(".fold[aria-expanded=false]");
  const place = view.tab === "step" ? marksNow().findIndex((mark) => mark.ariaCurrent) : -1;
  // The reader may have folded a match away.
  if (isHidden && place < 0) goTo({ tab: "step" });
  const marks = listed.includes(view.step) ? marksNow() : [];
  marks[place]?.removeAttribute("aria-current");
  let mark = marks[place + direction];
  if (!mark) {
    const end = direction > 0 ? 0 : -1;
    goTo({ step: neighbour(direction) ?? listed.at(end), tab: "step" }, { isRepeat: true });
    mark = marksNow().at(end);
  }
  mark.ariaCurrent = "true";
  reveal();
  mark.scrollIntoView({ block: phone.matches ? "center" : "nearest" });
  showCount();
}

function showCount() {
  const marks = [...byId("panel").querySelectorAll("mark")];
  const place = marks.findIndex((mark) => mark.ariaCurrent);
  const here = place >= 0 && `match ${place + 1} of ${marks.length} here`;
  const facts = [(view.query || view.filter) && counted(listed.length, "step"), here];
  byId("matches").textContent = facts.filter(Boolean).join(" · ");
  byId("match-arrows").hidden = !view.query;
}
