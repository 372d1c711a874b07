// Each test that ever failed, run by run.

const VERDICTS = { failed: "bad", passed: "good", flaky: "warn", skipped: "cut", gone: "full" };
const STANDINGS = { failing: "bad", flaky: "warn", fixed: "good", gone: "full", dismissed: "full" };
const RUN_WIDTH = 20;
// With more runs than this, the gaps between them would be thinner than a pixel.
const MOST_SEPARATE_RUNS = 80;
const FIRST_TESTS = 15;

function standingOf({ spells, streaks }) {
  const end = spells.length ? (spells.at(-1).end ?? "failing") : "fixed";
  return end === "fixed" && streaks.some(([verdict]) => verdict === "flaky") ? "flaky" : end;
}

function showHistories() {
  const pattern = searchPattern();
  const rank = (test) => Object.keys(STANDINGS).indexOf(standingOf(test));
  const shown = tests.filter(({ id }) => pattern.test(id)).sort((a, b) => rank(a) - rank(b));
  const seen = new Set(shown.flatMap(({ streaks }) => streaks.map(([verdict]) => verdict)));
  const keys = Object.entries(VERDICTS).filter(([verdict]) => seen.has(verdict)).map(([verdict, tone]) => key(tone, verdict));
  byId("tests").hidden = !tests.length;
  byId("histories").replaceChildren(shown.length ? paged(shown, testHistory, FIRST_TESTS) : note("No test's name matches the search."));
  byId("verdicts").replaceChildren(...keys, shown.length ? key("unknown", "passed or not run") : "");
}

function testHistory(test) {
  const standing = standingOf(test);
  const text = rowText({ title: test.id }, story(test.spells.at(-1)));
  return el("li", "history", text, chip(standing, STANDINGS[standing]), strip(test.streaks));
}

function strip(streaks) {
  const runs = data.runs.length;
  const cells = (first, last) =>
    runs > MOST_SEPARATE_RUNS
      ? `M${first} 0H${last + 1}V100H${first}Z`
      : Array.from({ length: last - first + 1 }, (_, place) => `M${first + place} 0h0.86V100h-0.86Z`).join("");
  const paths = Object.entries(VERDICTS).flatMap(([verdict, tone]) => {
    const d = streaks.map(([own, first, last]) => (own === verdict ? cells(first, last) : "")).join("");
    return d ? [svg("path", { class: tone, d })] : [];
  });
  const tip = svg("title", {});
  const picture = drawing(runs, tip, svg("path", { class: "unknown", d: cells(0, runs - 1) }), ...paths);
  const runUnder = (event) => placeUnder(event, picture, runs);
  picture.onpointermove = (event) => {
    const run = runUnder(event);
    const verdict = streaks.find(([, first, last]) => first <= run && run <= last)?.[0];
    tip.textContent = `Step ${stepOfEvent(data.runs[run]) + 1}: ${verdict ?? "passed or not run"}`;
  };
  picture.onclick = (event) => follow({ step: stepOfEvent(data.runs[runUnder(event)]), tab: "step" });
  return styled(picture, { width: `${runs * RUN_WIDTH}px` });
}
