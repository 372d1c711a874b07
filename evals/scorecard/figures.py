"""The scorecard's figures for one way of shortening, over several runs."""

from collections.abc import Collection, Iterable, Sequence
from statistics import mean, median

from evals.artifacts import Row, table
from evals.intervals import Sample, interval
from evals.real_traces.measures import Prices, Usage, total
from evals.real_traces.needs import KINDS, UNASKABLE
from evals.real_traces.replay import FULL, Replayed


def figures(runs: Sequence[Replayed], name: str, prices: Prices) -> Row:
    """Runs count the same in `forgot` and `code`. `billed` pools them, so long ones weigh most."""
    own, full = ([run.usages[which] for run in runs] for which in (name, FULL))
    bills = [a.billed(prices) / b.billed(prices) for a, b in zip(own, full, strict=True)]
    pooled, pooled_full = total(own), total(full)
    forgot = [Sample(str(at), share) for at, share in enumerate(shares_lost(own, UNASKABLE))]
    return {
        "forgot": mean(shares_lost(own, UNASKABLE) or [0]),
        "forgot_interval": interval(forgot, seed=0)[1:],
        "code": mean(shares_lost(own, ["code"]) or [0]),
        "billed": pooled.billed(prices) / pooled_full.billed(prices),
        "median": median(bills),
        "worst": max(bills),
        "sent": (pooled.sent + pooled.aside) / pooled_full.sent,
        "peak": round(pooled.peak),
        "blind": pooled.blind,
        "lost": {kind: pooled.lost[kind] / pooled.due[kind] for kind in KINDS if pooled.due[kind]},
    }


def shares_lost(usages: Iterable[Usage], kinds: Collection[str]) -> list[float]:
    """For each run in which such a need was ever due."""
    counts = ([sum(side[kind] for kind in kinds) for side in (u.lost, u.due)] for u in usages)
    return [lost / due for lost, due in counts if due]


def figures_table(first: str, rows: Iterable[tuple[str, Row]]) -> str:
    lines = (
        [
            name,
            *(f"{row[column]:.1%}" for column in ("forgot", "code")),
            *(f"{row[column]:.2f}" for column in ("billed", "median", "worst")),
            f"{row['blind']:.1%}",
            f"{row['peak']:,}",
        ]
        for name, row in rows
    )
    header = [first, "Forgot", "Code lost", "Billed", "Median run", "Worst run", "Blind", "Peak"]
    return table(header, lines)


def with_interval(row: Row) -> str:
    low, high = row["forgot_interval"]
    return f"{row['forgot']:.1%} (95% interval, by run: {low:.1%} to {high:.1%})"
