// The only ways in which this page makes elements. Recorded text is always a text node.

const FIRST_PAGE = 40;
const NEXT_PAGE = 400;
// One letter, in a long output, must not make a million elements.
const MOST_MARKS = 300;

const byId = (id) => document.getElementById(id);
const number = (value) => value.toLocaleString("en-US");
const compact = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 }).format;
// Nearly all is not 100%.
const percent = (part, whole) => `${Math.min(part < whole ? 99 : 100, Math.round((100 * part) / (whole || 1)))}%`;
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const phone = matchMedia("(max-width: 900px)");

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

const chip = (text, tone) => el("span", `chip ${tone}`, text);
const note = (...content) => el("p", "note", ...content);
const warning = (...content) => el("p", "note warn", ...content);
const code = (text) => el("code", "", text);
const button = (text, className, onclick) => Object.assign(el("button", className, text), { onclick });
const heading = (text, aside, tone = "") => el("h3", tone, text, aside && el("span", "faint", aside));
const joined = (items, separator) => items.filter(Boolean).flatMap((item, place) => (place ? [separator, item] : [item]));

const searchPattern = (flags = "i") => new RegExp(view.query.replace(/[.*+?^${}()|[\]\\]/g, "\\$&"), flags);
const isMatch = (text) => Boolean(view.query) && searchPattern().test(text);

function highlighted(text) {
  const fragment = document.createDocumentFragment();
  let [end, marks] = [0, 0];
  for (const match of view.query ? text.matchAll(searchPattern("gi")) : []) {
    fragment.append(text.slice(end, match.index), el("mark", "", match[0]));
    end = match.index + match[0].length;
    if (++marks === MOST_MARKS) break;
  }
  fragment.append(text.slice(end));
  return fragment;
}

/** A list that makes its elements only as the reader asks for them. */
function paged(items, render, first = FIRST_PAGE) {
  const list = el("ul");
  let shown = 0;
  const more = button("", "more", () => extend(NEXT_PAGE));
  const extend = (count) => {
    for (const item of items.slice(shown, shown + count)) list.append(render(item));
    shown += count;
    more.textContent = `Show more (${number(items.length - shown)} left)`;
    if (shown >= items.length) more.remove();
  };
  const whole = el("div", "", list, more);
  extend(first);
  return whole;
}

function group(text, items, render, tone) {
  return items.length ? [heading(text, number(items.length), tone), paged(items, render)] : [];
}

/** A row's title and detail, and whatever belongs under them. */
function rowText({ title, detail }, ...more) {
  return el("div", "text", el("div", "title", highlighted(title)), detail && el("div", "detail", highlighted(detail)), ...more);
}
