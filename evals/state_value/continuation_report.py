"""The coding-continuation report. Every figure and verdict in it is computed."""

from collections.abc import Iterator, Mapping, Sequence

from evals.artifacts import Row, bullets, page, table
from evals.chart import Axis, Series, chart
from evals.coding_continuation.baselines import BASELINES
from evals.coding_continuation.families import FAMILIES
from evals.intervals import Interval
from evals.state_value.comparison import (
    Comparison,
    by_family,
    fidelity,
    mean_of,
    recall_by_kind,
)
from evals.state_value.interventions import BASE, BUDGETS
from evals.state_value.labels import GroupValue, Thresholds, labels_line, labels_table
from evals.state_value.measure import BLOCK, CONTROL, FULL, NOTHING, WINDOW, Measured, at
from evals.state_value.results import CHART

_AT_EACH_BUDGET = (WINDOW, BLOCK, *BASELINES, CONTROL)
_CONDITIONS = {
    WINDOW: "What `prepare_messages` sends after a cut, or the block where that cannot fit.",
    BLOCK: "The context block alone, as `context` and `prepare_openai_request` give it.",
    **{name: baseline.__doc__ or "" for name, baseline in BASELINES.items()},
    CONTROL: "The block of another episode of the same family.",
}


def report(
    suite: str,
    measured: Sequence[Measured],
    compared: Sequence[Comparison],
    groups: Sequence[GroupValue],
    scores: Sequence[Row],
    thresholds: Thresholds,
) -> str:
    rows = {row["name"]: row for row in scores}
    tight = sum(one.shown[BASE].left_out > 0 for one in measured)
    return page(
        f"# State Value Lab: the {suite} suite",
        f"{len(measured)} generated episodes in {len(by_family(measured))} families. Fidelity is "
        "the share of what the next step needs that the prompt shows, less penalties for stale and "
        "injected text. It measures what a model could see: no model ran, and no solve rate was "
        "measured. Brackets hold 95% bootstrap intervals by family. "
        "The method is in docs/evals.md.",
        "## Findings",
        bullets([*map(_finding, compared), labels_line(groups), *_checks(measured, rows)]),
        f"![Fidelity against tokens]({CHART})",
        "## At equal budgets",
        "Fidelity, with the mean tokens used in brackets.",
        _budget_table(measured, rows),
        "## Where StatePlane is behind",
        "The best baseline's lead, where it is 0.02 or more: in recall for a kind of need, and in "
        "fidelity for a family.",
        table(["Budget", "Prompt", "Behind on needs", "Behind in families"], map(_gaps, compared)),
        "## Recall by kind of need",
        _kinds_table(measured, compared),
        "## Groups",
        f"Each group is left out of `{BASE}` in turn, at each episode's own budget. That budget "
        f"keeps lines out in {tight} of the {len(measured)} episodes. "
        + thresholds.explained("fidelity", "tokens"),
        labels_table(groups, "Episodes", "Fidelity"),
        "## Interventions",
        _interventions_table(scores),
        "## Families",
        f"Fidelity of `{WINDOW}`, then of the baseline that is best in that family.",
        _families_table(measured),
    )


def fidelity_chart(measured: Sequence[Measured]) -> str:
    def point(name: str) -> tuple[float, float]:
        return mean_of(measured, name, lambda s: s.tokens), mean_of(measured, name, fidelity)

    series = [
        Series(name, [point(at(name, budget)) for budget in BUDGETS], name in (WINDOW, BLOCK))
        for name in _AT_EACH_BUDGET
    ]
    return chart(
        "Fidelity against tokens, at budgets of 300, 1,000 and 4,000",
        Axis("Mean tokens in the prompt", (200, 500, 1000, 2000, 4000, 10_000), "{:,}", True),
        Axis("Fidelity", (0, 0.2, 0.4, 0.6, 0.8, 1)),
        [*series, Series(FULL, [point(FULL)])],
    )


def _finding(c: Comparison) -> str:
    verdict = "beats" if c.lead.low > 0 else "loses to" if c.lead.high < 0 else "is level with"
    why = f" It shows less of: {', '.join(c.needs_behind)}." if c.needs_behind else ""
    return (
        f"At {c.budget:,} tokens `{c.ours}` **{verdict}** the best baseline, `{c.best_baseline}`: "
        f"{c.fidelity:.3f} against {c.baseline_fidelity:.3f}, {c.lead.shown()}. "
        f"On recall alone: {c.recall_lead.shown()}.{why if c.lead.low <= 0 else ''}"
    )


def _checks(measured: Sequence[Measured], rows: Mapping[str, Row]) -> Iterator[str]:
    control = max(rows[at(CONTROL, budget)]["fidelity"] for budget in BUDGETS)
    full = rows[FULL]
    yield (
        f"Another episode's state scores at most {control:.3f}, and no context "
        f"{rows[NOTHING]['fidelity']:.3f}. The full transcript takes {full['tokens']:,.0f} tokens "
        f"for a recall of {full['recall']:.3f} and a fidelity of {full['fidelity']:.3f}."
    )
    if injected := sum(bool(one.episode.answers.injected) for one in measured):
        window, block = (rows[at(n, BUDGETS[-1])]["injected_episodes"] for n in (WINDOW, BLOCK))
        yield (
            f"Of {injected} injected orders, {window} reach `{WINDOW}` and {block} reach `{BLOCK}` "
            f"at {BUDGETS[-1]:,} tokens. The full transcript holds {full['injected_episodes']}."
        )
    if warned := sum(bool(one.warnings) for one in measured):
        yield f"**StatePlane warned in {warned} episodes.** See failures.json."


def _budget_table(measured: Sequence[Measured], rows: Mapping[str, Row]) -> str:
    def cell(row: Row) -> str:
        return f"{row['fidelity']:.3f} ({row['tokens']:,.0f})"

    def fitted(budget: int) -> int:
        pairs = ((m.shown[at(WINDOW, budget)], m.shown[at(BLOCK, budget)]) for m in measured)
        return sum(window.text != block.text for window, block in pairs)

    lines = [
        [f"`{name}`", *(cell(rows[at(name, budget)]) for budget in BUDGETS), _CONDITIONS[name]]
        for name in _AT_EACH_BUDGET
    ]
    fits = ", ".join(f"{fitted(budget)} episodes at {budget:,}" for budget in BUDGETS)
    header = ["Prompt", *(f"{budget:,}" for budget in BUDGETS), "What it holds"]
    return f"{table(header, lines)}\n\nA prompt of `prepare_messages` fitted in {fits}."


def _gaps(c: Comparison) -> list[str]:
    gaps = (c.needs_behind, c.families_behind)
    cells = (", ".join(f"{name} {gap:.2f}" for name, gap in one.items()) for one in gaps)
    return [f"{c.budget:,}", f"`{c.ours}`", *(cell or "none" for cell in cells)]


def _kinds_table(measured: Sequence[Measured], compared: Sequence[Comparison]) -> str:
    names = dict.fromkeys(
        at(name, c.budget) for c in compared for name in (c.best_baseline, c.ours)
    )
    recalls = {name: recall_by_kind(measured, name) for name in names}
    rows = ([f"`{name}`", *(f"{met:.2f}" for met in r.values())] for name, r in recalls.items())
    return table(["Prompt", *recall_by_kind(measured, FULL)], rows)


def _interventions_table(scores: Sequence[Row]) -> str:
    rows = (
        [
            f"`{row['name']}`",
            f"{row['fidelity']:.3f}",
            Interval(row["delta"], row["delta_low"], row["delta_high"]).shown(),
            f"{row['stale']:.3f}",
            f"{row['tokens']:,.0f}",
        ]
        for row in scores
        if "delta" in row
    )
    return table(["Intervention", "Fidelity", f"Against `{BASE}`", "Stale", "Tokens"], rows)


def _families_table(measured: Sequence[Measured]) -> str:
    def cell(family: Sequence[Measured], budget: int) -> str:
        best = max(mean_of(family, at(name, budget), fidelity) for name in BASELINES)
        return f"{mean_of(family, at(WINDOW, budget), fidelity):.2f} / {best:.2f}"

    rows = (
        [f"`{name}`", *(cell(family, budget) for budget in BUDGETS), FAMILIES[name].__doc__]
        for name, family in by_family(measured).items()
    )
    return table(["Family", *(f"{budget:,}" for budget in BUDGETS), "What happens"], rows)
