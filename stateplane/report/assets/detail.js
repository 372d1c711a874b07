// The chosen step's heading, and the tab that is open under it.

const TABS = {
  step: ["What happened", stepPanel],
  state: ["State", statePanel],
  prompt: ["Prompt", promptPanel],
  receipt: ["Receipt", receiptPanel],
};

const clock = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" }).format;
const hasConversations = steps.some(({ conversation }) => conversation > 1);

/** A test run that failed says more than the command that failed with it. */
function chipsOf({ marks }) {
  const shown = Object.keys(MARKS).filter((mark) => marks.includes(mark) && !(mark === "failed" && marks.includes("failing")));
  return shown.map((mark) => chip(...MARKS[mark]));
}

function showDetail() {
  const step = steps[view.step];
  const facts = [
    hasConversations && step.conversation && `Conversation ${step.conversation}`,
    step.subAgent && `Sub-agent ${step.subAgent}`,
    step.time && `Recorded ${clock(step.time * 1000)}`,
  ];
  byId("step-link").textContent = `Step ${view.step + 1} of ${steps.length}`;
  byId("step-link").href = linkTo(view.step);
  byId("step-marks").replaceChildren(...chipsOf(step));
  byId("step-facts").textContent = facts.filter(Boolean).join(" · ");
  byId("earlier").disabled = neighbour(-1) === undefined;
  byId("later").disabled = neighbour(1) === undefined;
  for (const tab of byId("tabs").children) tab.ariaSelected = tab.value === view.tab;
  byId("panel").replaceChildren(...TABS[view.tab][1](step).filter(Boolean));
  byId("panel").scrollTop = 0;
}
