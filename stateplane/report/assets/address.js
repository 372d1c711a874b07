// The step, the tab and the theme live in the address, so a link or a reload keeps them.

// Browsers ignore a page that rewrites its address on every repeat of a held key.
const ADDRESS_DELAY_MS = 350;
let addressTimer;

function linkTo(step, tab = view.tab) {
  return `#step=${step + 1}${tab === "step" ? "" : `&tab=${tab}`}${view.theme && `&theme=${view.theme}`}`;
}

function stepLink(step, text = `step ${step + 1}`, tab = "step") {
  return Object.assign(el("a", "link", text), { href: linkTo(step, tab) });
}

function readAddress(address) {
  const fields = new URLSearchParams(address.slice(1));
  const [step, tab, theme] = ["step", "tab", "theme"].map((name) => fields.get(name));
  return {
    step: /^\d+$/.test(step) ? clamp(Number(step) - 1, 0, lastStep) : undefined,
    tab: Object.hasOwn(TABS, tab) ? tab : "step",
    theme: ["light", "dark"].includes(theme) ? theme : undefined,
  };
}

function writeAddress({ isNew = false, isRepeat = false } = {}) {
  clearTimeout(addressTimer);
  const write = () => history[isNew ? "pushState" : "replaceState"](null, "", linkTo(view.step));
  if (location.hash === linkTo(view.step)) return;
  if (isRepeat) addressTimer = setTimeout(write, ADDRESS_DELAY_MS);
  else write();
}
