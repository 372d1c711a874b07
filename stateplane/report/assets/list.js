// The list of steps. Only the rows in sight exist as elements.

const SPARE_ROWS = 6;

let listed = [...steps.keys()];

// A phone gives each title lines of its own.
const rowHeight = () => (phone.matches ? 64 : 32);

function drawSteps() {
  const { scrollTop, clientHeight } = byId("steps");
  const height = rowHeight();
  const first = Math.max(0, Math.floor(scrollTop / height) - SPARE_ROWS);
  const count = Math.ceil(clientHeight / height) + 2 * SPARE_ROWS;
  const rows = listed.slice(first, first + count).map((index, place) => {
    const step = steps[index];
    const link = el("a", `step ${step.subAgent ? "nested" : ""} ${hasMark(step, Object.keys(SPEAKERS)) ? "spoken" : ""}`,
      el("span", "number", String(index + 1)),
      el("span", "title", highlighted(titleOf(step))),
      el("span", "chips", ...chipsOf(step)));
    link.href = linkTo(index);
    link.tabIndex = -1;
    if (index === view.step) link.ariaCurrent = "step";
    return styled(link, { top: `${(first + place) * height}px`, height: `${height}px` });
  });
  byId("step-rows").replaceChildren(...rows);
}

function scrollToStep() {
  const [list, height] = [byId("steps"), rowHeight()];
  byId("step-rows").style.height = `${listed.length * height}px`;
  const top = Math.max(0, listed.indexOf(view.step)) * height;
  const isFar = Math.abs(top - list.scrollTop) > 2 * list.clientHeight;
  list.scrollTop = isFar ? top - list.clientHeight / 2 : clamp(list.scrollTop, top + 3 * height - list.clientHeight, top - 2 * height);
  drawSteps();
}

/** On a phone the list is closed, so that a swipe anywhere scrolls the page. */
function openList(isOpen) {
  byId("explorer").classList.toggle("listing", isOpen);
  byId("list-toggle").ariaExpanded = isOpen;
  scrollToStep();
}

/** The next listed step in this direction, if there is one. */
function neighbour(direction) {
  return direction > 0 ? listed.find((index) => index > view.step) : listed.findLast((index) => index < view.step);
}
