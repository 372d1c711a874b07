// The data, and the only ways in which this page makes elements. Recorded text is always a text node.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const steps = data.steps;
const lastStep = steps.length - 1;
const view = { step: lastStep, tab: 0, query: "" };

const FIRST_PAGE = 40;
const NEXT_PAGE = 400;

const number = (value) => value.toLocaleString("en-US");
const compact = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 }).format;
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const isPrompt = (step) => "sent" in step;
const sentVerb = (observed) => (observed ? "would have been sent" : "sent");
const linkTo = (index) => `#step=${index + 1}`;

function rowAt(index) {
  const [label, tone, title, detail] = data.rows[index];
  return { label, tone, title, detail };
}

/** The rows of state that hold at a step, by their part's field. `since` is the step that each began at. */
function stateAt(index) {
  const parts = Object.fromEntries(data.parts.map(([field]) => [field, []]));
  for (const [row, since, until = Infinity] of data.spans) {
    if (since > index) break;
    if (index < until) parts[data.rows[row][0]].push({ row, since });
  }
  return parts;
}

function el(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

function styled(node, style) {
  Object.assign(node.style, style);
  return node;
}

const chip = (text, tone = text) => el("span", `chip ${tone}`, text);
const note = (text, tone = "") => el("p", `note ${tone}`, text);

function searchPattern() {
  return new RegExp(`(${view.query.replace(/[.*+?^${}()|[\]\\]/g, "\\$&")})`, "i");
}

function highlighted(text) {
  const fragment = document.createDocumentFragment();
  const pieces = view.query ? text.split(searchPattern()) : [text];
  pieces.forEach((piece, place) => fragment.append(place % 2 ? el("mark", "", piece) : piece));
  return fragment;
}

/** A list that makes its elements only as the reader asks for them. */
function paged(items, render) {
  const list = el("ul");
  const more = el("button", "more");
  let shown = 0;
  const extend = (count) => {
    list.append(...items.slice(shown, shown + count).map(render));
    shown += count;
    more.textContent = `Show more (${number(items.length - shown)} left)`;
    if (shown >= items.length) more.remove();
  };
  const whole = el("div", "", list, more);
  more.onclick = () => extend(NEXT_PAGE);
  extend(FIRST_PAGE);
  return whole;
}
