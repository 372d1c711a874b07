// The timeline. Each series is one SVG path, however many steps there are.

// Each lane's marks, the one that must stay visible last.
const LANES = [
  ["User messages", ["request"]],
  ["Edits", ["edit", "violation"]],
  ["Test runs", ["passing", "unfinished", "failing"]],
  ["Failed calls", ["failed"]],
  ["Suspect text", ["suspect"]],
  ["Prompt cuts", ["cut"]],
  ["Compactions", ["compaction"]],
  ["Rewinds", ["rewind"]],
];

const cursor = el("div", "cursor");
const shareOf = (count) => `${(100 * count) / steps.length}%`;
const middleOf = (index) => shareOf(index + 0.5);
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
  const series = (data.usage.prompts ? promptSeries() : failureSeries()).filter(({ points }) => points.size);
  const bands = [...band("Conversations", "conversation", 2), ...band("Sub-agents", "subAgent", 1)];
  byId("legend").append(...series.toReversed().map(({ tone, name }) => key(tone, name)));
  plots.append(...(series.length ? [chart(series)] : []), ...bands, ...LANES.flatMap(lane), axis(), cursor, hover);
  new ResizeObserver(() => {
    plots.style.setProperty("--tick", `${clamp((0.7 * plots.clientWidth) / steps.length, 1.5, 26)}px`);
  }).observe(plots);
  // A finger that scrolls the page makes no click.
  plots.onclick = (event) => goTo({ step: placeUnder(event, plots, steps.length) });
  plots.onpointerleave = () => (hover.hidden = true);
  plots.onpointermove = (event) => {
    if (event.pointerType !== "mouse") return;
    const index = placeUnder(event, plots, steps.length);
    const values = series.filter(({ points }) => points.has(index));
    const lines = values.map(({ name, points }) => `${name}: ${number(points.get(index))}`);
    hover.firstChild.textContent = [`Step ${index + 1}: ${titleOf(steps[index]).slice(0, 50)}`, ...lines].join("\n");
    hover.classList.toggle("flipped", index >= steps.length / 2);
    styled(hover, { left: middleOf(index) }).hidden = false;
    if (event.buttons && index !== view.step) goTo({ step: index }, { isRepeat: true });
  };
}

function promptSeries() {
  // A sub-agent has a prompt of its own, which would read as a drop in the main one.
  const own = [...steps.entries()].filter(([, step]) => promptOf(step) && !step.subAgent);
  const shown = own.length ? own : [...steps.entries()].filter(([, step]) => promptOf(step));
  const points = (read) => new Map(shown.map(([index, step]) => [index, read(promptOf(step))]).filter(([, value]) => value));
  const isObserved = data.usage.observed === data.usage.prompts;
  return [
    { tone: "counted", name: "Provider's count", points: points(({ counted }) => counted?.[0]) },
    { tone: "full", name: "Whole transcript", points: points(({ full }) => full) },
    { tone: "sent", name: isObserved ? "With StatePlane" : "Tokens sent", points: points(({ sent }) => sent) },
  ];
}

function failureSeries() {
  const changes = new Array(steps.length + 1).fill(0);
  for (const { since, until } of tests.flatMap(({ spells }) => spells)) {
    changes[stepOfEvent(since)] += 1;
    changes[until ? stepOfEvent(until) : steps.length] -= 1;
  }
  let open = 0;
  const points = new Map(tests.length ? steps.map((_, index) => [index, (open += changes[index])]) : []);
  return [{ tone: "bad", name: "Failing tests", points }];
}

function chart(series) {
  const most = series.flatMap(({ points }) => [...points.values()]).reduce((a, b) => Math.max(a, b), 1);
  const gap = roundUp(most / 4);
  const levels = Array.from({ length: Math.floor(most / gap) + 1 }, (_, place) => place * gap);
  const y = (value) => (100 - (100 * value) / most).toFixed(2);
  const grid = svg("path", { class: "grid", d: levels.map((level) => `M0 ${y(level)}H${steps.length}`).join("") });
  const paths = series.flatMap(({ tone, points }) => {
    const [first] = points.keys();
    const line = [...points].map(([index, value]) => `${index + 0.5} ${y(value)}`).join("L");
    return [
      svg("path", { class: `area ${tone}`, d: `M${first + 0.5} 100L${line}V100Z` }),
      svg("path", { class: `curve ${tone}`, d: `M${line}h0` }),
    ];
  });
  const labels = levels.map((level) => styled(el("span", "label", compact(level)), { top: `${y(level)}%` }));
  const picture = drawing(steps.length, grid, ...paths);
  picture.role = "img";
  picture.ariaLabel = `${series.map(({ name }) => name).join(" and ")} at each step`;
  return el("div", "chart", picture, ...labels);
}

const laneOf = (name, content) => el("div", "lane", el("span", "label", name), content);

function lane([name, marks]) {
  const paths = marks.flatMap((mark) => {
    const d = steps.map((step, index) => (step.marks.includes(mark) ? `M${index + 0.5} 0V100` : "")).join("");
    return d ? [svg("path", { class: MARKS[mark][1], d })] : [];
  });
  return paths.length ? [laneOf(name, drawing(steps.length, ...paths))] : [];
}

/** A bar for each stretch of steps with the same number in this field, if the numbers reach `least`. */
function band(name, field, least) {
  if (!steps.some((step) => step[field] >= least)) return [];
  const starts = [...steps.keys()].filter((index) => steps[index][field] !== steps[index - 1]?.[field]);
  const bars = el("div", "bars");
  for (const [place, start] of starts.entries()) {
    const [value, length] = [steps[start][field], (starts[place + 1] ?? steps.length) - start];
    const label = length / steps.length > 0.05 && String(value);
    if (value) bars.append(styled(el("span", value % 2 ? "user" : "agent", label), { left: shareOf(start), width: shareOf(length) }));
  }
  return [laneOf(name, bars)];
}

function axis() {
  const gap = roundUp(steps.length / (phone.matches ? 4 : 14));
  const ticks = Array.from({ length: Math.floor(steps.length / gap) }, (_, place) => (place + 1) * gap);
  const labels = ticks.map((tick) => styled(el("span", "", number(tick)), { left: middleOf(tick - 1) }));
  return el("div", "axis", el("span", "label", "Step"), ...labels);
}
