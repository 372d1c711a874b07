// A failure's story: the step that broke it, the step that fixed it, and the edits between.

const EDIT_STEPS_SHOWN = 3;
const FILES_NAMED = 3;
const ENDS = { fixed: "fixed at ", gone: "no longer exists since ", dismissed: "dismissed at ", cleared: "cleared at " };

/** The stretch of failing that a test or command was in at this step, or had last come out of. */
const spellAt = (failure, index) => failure?.spells.findLast(({ since }) => stepOfEvent(since) <= index);

function story(spell, { withEdits = true } = {}) {
  if (!spell) return null;
  const { since, until, end, passed, ran, undone, preexisting } = spell;
  const at = (event) => stepLink(stepOfEvent(event));
  const start = undone ? "failing again, as its fix was undone at " : preexisting ? "already failing when first run, at " : "began to fail at ";
  const course = [
    passed && el("span", "", "last passed at ", at(passed)),
    el("span", "since", start, at(since)),
    until && el("span", "until", ENDS[end], at(until)),
  ];
  const before = passed ? "Edits between the pass and the failure" : ran ? "Edits since that command's previous run" : "Edits before it failed";
  const after = end === "fixed" ? "Edits before the fix" : "Edits while it failed";
  const suspects = () =>
    editLinks(before, lasting(editsBetween(passed ?? ran ?? 0, since + 1)), "suspects") ??
    el("p", "suspects", `${before}: none recorded`);
  return el("div", "story",
    el("p", "", ...joined(course, " · ")),
    withEdits && !preexisting && suspects(),
    withEdits && editLinks(after, lasting(editsBetween(since, until && until + 1)), "attempts"));
}

/** The newest steps with these edits, each as a link that names its files. */
function editLinks(label, edits, className) {
  if (!edits.length) return null;
  const line = el("p", className);
  const show = (most) => {
    const byStep = new Map();
    let left = edits.length;
    for (; left; left--) {
      const [event, path, change] = edits[left - 1];
      const index = stepOfEvent(event);
      if (!byStep.has(index) && byStep.size === most) break;
      const name = path.split("/").at(-1) + (change === "incoming" ? " from git" : "");
      byStep.set(index, (byStep.get(index) ?? new Set()).add(name));
    }
    const links = [...byStep].reverse().map(([index, names]) => stepLink(index, `${someOf([...names])} (step ${index + 1})`));
    const earlier = left && button(`${number(left)} earlier`, "link", () => show(most + NEXT_PAGE));
    line.replaceChildren(`${label}: `, ...joined([earlier, ...links], ", "));
  };
  show(EDIT_STEPS_SHOWN);
  return line;
}

function someOf(names) {
  const rest = names.length - FILES_NAMED;
  return names.slice(0, FILES_NAMED).join(", ") + (rest > 0 ? ` and ${number(rest)} more` : "");
}
