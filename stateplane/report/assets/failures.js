// A failure's story: the step that broke it, the step that fixed it, and the edits between.

const EDIT_STEPS_SHOWN = 5;
const FILES_NAMED = 3;
const ENDS = { fixed: "fixed at ", gone: "no longer exists since ", dismissed: "dismissed at " };

/** The stretch of failing that a test was in at this step, or had last come out of. */
const spellAt = (test, index) => test.spells.findLast(({ since }) => stepOfEvent(since) <= index);

function story(spell) {
  if (!spell) return null;
  const { since, until, end, passed, ran, undone } = spell;
  const at = (event) => stepLink(stepOfEvent(event));
  const course = [
    passed && el("span", "", "last passed at ", at(passed)),
    el("span", "since", undone ? "failing again, as its fix was undone at " : "began to fail at ", at(since)),
    until && el("span", "until", ENDS[end], at(until)),
  ];
  const before = passed ? "Edits since it passed" : ran ? "Edits since that command last ran" : "Edits before it";
  const after = end === "fixed" ? "Edits before the fix" : "Edits while it failed";
  return el("div", "story",
    el("p", "", ...joined(course, " · ")),
    editLinks(before, editsBetween(passed ?? ran ?? 0, since + 1), "suspects") ??
      el("p", "suspects", `${before}: none recorded`),
    editLinks(after, editsBetween(since, until && until + 1), "attempts"));
}

/** The newest steps with these edits, each as a link that names its files. */
function editLinks(label, edits, className) {
  if (!edits.length) return null;
  const line = el("p", className);
  const show = (most) => {
    const byStep = new Map();
    let left = edits.length;
    for (; left; left--) {
      const [event, path] = edits[left - 1];
      const index = stepOfEvent(event);
      if (!byStep.has(index) && byStep.size === most) break;
      byStep.set(index, (byStep.get(index) ?? new Set()).add(path.split("/").at(-1)));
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
