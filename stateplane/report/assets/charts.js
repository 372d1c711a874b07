// The timeline and the tests' histories. Each series is one SVG path, however many steps there are.

const LANES = [
  ["Test runs", ["passed", "unfinished", "failed"]],
  ["Patches", ["patch"]],
  ["Cuts", ["cut"]],
  ["Rewinds", ["rewind"]],
  ["Quarantines", ["quarantine"]],
];
const VERDICTS = ["failed", "passed", "flaky", "skipped", "gone"];
const RUN_WIDTH = 20;
// With more runs than this, the gaps between them would be thinner than a pixel.
const MOST_SEPARATE_RUNS = 80;

const cursor = el("div", "cursor");
const middleOf = (index) => `${(100 * (index + 0.5)) / steps.length}%`;
const key = (tone, text = tone) => el("span", tone, text);

function drawing(width, ...paths) {
  return svg("svg", { viewBox: `0 0 ${width} 100`, preserveAspectRatio: "none" }, ...paths);
}

function placeUnder(event, node, count) {
  const box = node.getBoundingClientRect();
  return clamp(Math.floor(((event.clientX - box.left) / box.width) * count), 0, count - 1);
}

/** The least of 1, 2, 5, 10, 20 and so on that is at least this large. */
function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(1, value)));
  return unit * [1, 2, 5, 10].find((factor) => unit * factor >= value);
}

function showTimeline() {
  const plots = byId("plots");
  const hover = Object.assign(el("div", "hover", el("span")), { hidden: true });
  const series = data.usage.prompts ? promptSeries() : failureSeries();
  byId("legend").append(...series.toReversed().map(({ tone, name }) => key(tone, name)));
  plots.append(chart(series), ...LANES.flatMap(lane), axis(), cursor, hover);
  new ResizeObserver(() => {
    plots.style.setProperty("--tick", `${clamp((0.7 * plots.clientWidth) / steps.length, 1.5, 26)}px`);
  }).observe(plots);
  plots.onpointerdown = (event) => goTo(placeUnder(event, plots, steps.length));
  plots.onpointerleave = () => (hover.hidden = true);
  plots.onpointermove = (event) => {
    const index = placeUnder(event, plots, steps.length);
    const values = series.filter(({ points }) => points.has(index));
    const lines = values.map(({ name, points }) => `${name}: ${number(points.get(index))}`);
    hover.firstChild.textContent = [`Step ${index + 1}`, ...lines].join("\n");
    hover.classList.toggle("flipped", index >= steps.length / 2);
    styled(hover, { left: middleOf(index) }).hidden = false;
    if (event.buttons && index !== view.step) goTo(index);
  };
}

function promptSeries() {
  const prompts = [...steps.entries()].filter(([, step]) => isPrompt(step));
  const points = (field) => new Map(prompts.map(([index, step]) => [index, step[field]]));
  return [
    { tone: "full", name: "Full replay", points: points("full") },
    { tone: "sent", name: "Prompt tokens", points: points("sent") },
  ];
}

function failureSeries() {
  const changes = new Array(steps.length + 1).fill(0);
  for (const [row, since, until = steps.length] of data.spans) {
    if (data.rows[row][0] !== "open_failures") continue;
    changes[since] += 1;
    changes[until] -= 1;
  }
  let open = 0;
  const points = new Map(steps.map((_, index) => [index, (open += changes[index])]));
  return [{ tone: "failed", name: "Open failures", points }];
}

function chart(series) {
  const most = series.flatMap(({ points }) => [...points.values()]).reduce((a, b) => Math.max(a, b), 1);
  const gap = roundUp(most / 5);
  const levels = Array.from({ length: Math.floor(most / gap) + 1 }, (_, place) => place * gap);
  const y = (value) => (100 - (100 * value) / most).toFixed(2);
  const grid = svg("path", { class: "grid", d: levels.map((level) => `M0 ${y(level)}H${steps.length}`).join("") });
  const paths = series.flatMap(({ tone, points }) => {
    const xs = [...points.keys()].map((index) => index + 0.5);
    const line = [...points].map(([index, value]) => `${index + 0.5} ${y(value)}`).join("L");
    return [
      svg("path", { class: `area ${tone}`, d: `M${xs[0]} 100L${line}V100Z` }),
      svg("path", { class: `curve ${tone}`, d: `M${line}h0` }),
    ];
  });
  const labels = levels.map((level) => styled(el("span", "label", compact(level)), { top: `${y(level)}%` }));
  const picture = drawing(steps.length, grid, ...paths);
  picture.role = "img";
  picture.ariaLabel = `${series.map(({ name }) => name).join(" and ")} at each step`;
  return el("div", "chart", picture, ...labels);
}

function lane([name, marks]) {
  const paths = marks.flatMap((mark) => {
    const d = steps.map((step, index) => (step.marks?.includes(mark) ? `M${index + 0.5} 0V100` : "")).join("");
    return d ? [svg("path", { class: mark, d })] : [];
  });
  return paths.length ? [el("div", "lane", el("span", "label", name), drawing(steps.length, ...paths))] : [];
}

function axis() {
  const gap = roundUp(steps.length / (innerWidth < 900 ? 5 : 14));
  const ticks = Array.from({ length: Math.floor(steps.length / gap) }, (_, place) => (place + 1) * gap);
  const labels = ticks.map((tick) => styled(el("span", "", number(tick)), { left: middleOf(tick - 1) }));
  return el("div", "axis", ...labels);
}

function showHistories() {
  const pattern = searchPattern();
  const tests = data.tests.filter(([id]) => pattern.test(id));
  const none = data.tests.length ? "No test matches the search." : "No test has failed in this session.";
  byId("histories").replaceChildren(tests.length ? paged(tests, testHistory) : note(none));
  const seen = VERDICTS.filter((verdict) => tests.some(([, , streaks]) => streaks.some(([v]) => v === verdict)));
  byId("verdicts").replaceChildren(...seen.map((verdict) => key(verdict)), tests.length ? key("unknown", "no result") : "");
}

function testHistory([id, standing, streaks]) {
  const runs = data.runSteps.length;
  const cells = (first, last) =>
    runs > MOST_SEPARATE_RUNS
      ? `M${first} 0H${last + 1}V100H${first}Z`
      : Array.from({ length: last - first + 1 }, (_, place) => `M${first + place} 0h0.86V100h-0.86Z`).join("");
  const paths = VERDICTS.flatMap((verdict) => {
    const d = streaks.map(([own, first, last]) => (own === verdict ? cells(first, last) : "")).join("");
    return d ? [svg("path", { class: verdict, d })] : [];
  });
  const tip = svg("title", {});
  const strip = styled(drawing(runs, tip, svg("path", { class: "unknown", d: cells(0, runs - 1) }), ...paths), {
    width: `${runs * RUN_WIDTH}px`,
  });
  strip.onpointermove = (event) => {
    const run = placeUnder(event, strip, runs);
    const verdict = streaks.find(([, first, last]) => first <= run && run <= last)?.[0];
    tip.textContent = `Run ${run + 1}, step ${data.runSteps[run] + 1}: ${verdict ?? "no result recorded"}`;
  };
  strip.onclick = (event) => goTo(data.runSteps[placeUnder(event, strip, runs)], { tab: 0, reveal: true });
  return el("li", "history", el("span", "title", highlighted(id)), chip(standing), strip);
}
