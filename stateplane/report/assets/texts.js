// Outputs, diffs and messages. A long one shows its two ends until it is opened or holds a match.

const FOLDED_LINES = { output: 14, input: 0, diff: 40, words: 30, passage: 14 };
const CHARS_PER_LINE = 160;
const DIFF_LINES = { "+": "added", "-": "removed", "@": "hunk" };

/** `recall` is the event under which the store has all of it, if it can be recalled. */
function longText(id, kind, recall) {
  const pieces = piecesOf(id);
  if (!pieces.length) return note(`The ${kind === "words" ? "text" : kind} was pruned from the store.`);
  const lines = pieces.reduce((sum, piece) => sum + lineCount(piece), 0);
  const isLong = lines > FOLDED_LINES[kind] || pieces.join("").length > FOLDED_LINES[kind] * CHARS_PER_LINE;
  const box = el("div", `long ${kind}`);
  const show = (isOpen) => {
    const toggle = (text) => Object.assign(button(text, "fold", () => flip(!isOpen)), { ariaExpanded: isOpen });
    const [start, end] = isOpen ? pieces : ends(pieces, FOLDED_LINES[kind] / 2);
    const opener = kind === "input" ? `Show the input (${counted(lines, "line")})` : `Show all (${counted(lines, "line")})`;
    const parts = [
      start && textBlock(start, kind),
      !isOpen && toggle(opener),
      pieces.length > 1 && leftOutNote(data.texts[id][1], recall),
      end && textBlock(end, kind),
      isOpen && isLong && toggle("Fold"),
    ];
    box.replaceChildren(...parts.filter(Boolean));
  };
  const flip = (isOpen) => {
    show(isOpen);
    box.querySelector(".fold").focus({ preventScroll: true });
    if (!isOpen) box.scrollIntoView({ block: "nearest" });
  };
  show(!isLong || pieces.some(isMatch));
  return box;
}

function lineCount(text) {
  let count = text ? 1 : 0;
  for (let at = text.indexOf("\n"); at >= 0; at = text.indexOf("\n", at + 1)) count++;
  return count;
}

function ends(pieces, lines) {
  if (!lines) return [];
  const chars = lines * CHARS_PER_LINE;
  const start = pieces[0].slice(0, chars).split("\n", lines).join("\n");
  const rest = pieces[1] ?? pieces[0].slice(start.length);
  return [start, rest.slice(-chars).split("\n").slice(-lines).join("\n")];
}

function textBlock(text, kind) {
  if (kind !== "diff") return el("pre", "", highlighted(text));
  const block = el("pre");
  for (const line of text.split("\n")) block.append(el("span", DIFF_LINES[line[0]], highlighted(`${line}\n`)));
  return block;
}

const recallCommand = (event) => code(`stateplane recall out-${event} ${data.sessionFlag}`);

function leftOutNote(count, recall) {
  const remedy = recall ? ["To read it all: ", recallCommand(recall)] : ["A larger ", code("--max-mb"), " keeps them."];
  return el("p", "left-out", `${counted(count, "character")} left out, to keep the page small. `, ...remedy);
}
