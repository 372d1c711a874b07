"""The selector's report, and the rule that says whether one may become the default."""

from collections.abc import Mapping, Sequence

from evals.artifacts import Row, bullets, page, table
from evals.selector import offline
from evals.selector.rows import Exported
from evals.selector.trials import HEURISTIC, HeldOut
from evals.state_value.real_runs_report import scores_table

# A smaller rise in the bill, as a share of the full transcript's, is no loss.
_BILL_TOLERANCE = 0.005


def verdict(held_out: HeldOut | None, real: Sequence[Row]) -> str:
    if held_out is None:
        return "was not tried on whole episodes"
    if held_out.lead.high < 0:
        return "loses on held-out families"
    if held_out.lead.low <= 0:
        return "does not win on held-out families"
    if not real:
        return "wins on held-out families, but was not tried on real runs"
    if any(row["blind_delta"] > 0 or row["billed_delta"] > _BILL_TOLERANCE for row in real):
        return "wins on held-out families, but loses on the real runs"
    return "wins on held-out families and does not lose on the real runs"


def report(
    episodes: Sequence[Exported],
    estimates: Mapping[str, offline.Estimate],
    verdicts: Mapping[str, str],
    held_out: Mapping[str, HeldOut],
    real: Mapping[str, Sequence[Row]],
) -> str:
    budgets = ", ".join(map(str, offline.BUDGETS))
    rows = [[HEURISTIC, f"{offline.heuristic_recall(episodes):.3f}", ""]]
    rows += [[name, f"{one.recall:.3f}", one.lead.shown()] for name, one in estimates.items()]
    return page(
        "# State Selector",
        f"Trained on {sum(len(e.candidates) for e in episodes):,} candidates from {len(episodes)} "
        f"episodes in {len({e.family for e in episodes})} families. These are measures of what a "
        "model could see, and no solve rate was measured. Brackets hold 95% bootstrap intervals "
        "by family or run. The method is in docs/selector.md.",
        "## Findings",
        bullets(_finding(name, said, held_out.get(name)) for name, said in verdicts.items()),
        "## From the exports alone",
        f"Estimated recall on held-out families, as a mean over {budgets} tokens of lines.",
        table(["Ranking", "Recall", "Against the heuristic"], rows),
        *_families(held_out),
        *(_real_runs(real) if real else ()),
    )


def _finding(name: str, verdict: str, held_out: HeldOut | None) -> str:
    if held_out is None:
        return f"{name} {verdict}."
    return (
        f"{name} **{verdict}**. Its fidelity is {held_out.fidelity:.3f} against the heuristic's "
        f"{held_out.heuristic_fidelity:.3f}: {held_out.lead.shown()}."
    )


def _families(held_out: Mapping[str, HeldOut]) -> list[str]:
    if not held_out:
        return []
    leads = [one.lead_by_family for one in held_out.values()]
    rows = ([f"`{family}`", *(f"{lead[family]:+.3f}" for lead in leads)] for family in leads[0])
    return [
        "## On held-out families",
        "Fidelity less the heuristic's, through the `selector` option, at each episode's budget.",
        table(["Family", *held_out], rows),
    ]


def _real_runs(real: Mapping[str, Sequence[Row]]) -> list[str]:
    rows = [row for at_budget in zip(*real.values(), strict=True) for row in at_budget]
    return ["## On the real runs", scores_table(rows, "the heuristic")]
