"""What a caller may choose about the prompt."""

from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator, Field, StrictBool, StrictInt

from stateplane_core.base.models import Frozen, checking
from stateplane_core.context.learned import Selector, load_selector

Group = Literal[
    "constraints",
    "active_goals",
    "open_failures",
    "subtasks",
    "decisions",
    "procedures",
    "touched_files",
    "resolved_failure_notes",
    "episodes",
    "tool_evidence",
    "risks",
    "generic_facts",
    "safety_notes",
]
GROUPS: tuple[Group, ...] = get_args(Group)


def _in_one_order(groups: object) -> object:
    # A set's order differs between processes, and the policy is stored with each cut.
    if isinstance(groups, (set, frozenset, list, tuple)):
        return sorted(set(map(str, groups)))
    return groups


Groups = Annotated[tuple[Group, ...], BeforeValidator(_in_one_order)]
Price = Annotated[float, Field(strict=True, ge=0, le=100)]
Loaded = Annotated[Selector | None, BeforeValidator(lambda given: load_selector(given, GROUPS))]


class StatePlaneContextPolicy(Frozen):
    """Which state the model is shown, and how much of the transcript goes with it.

    include_groups: only these groups. None is every group but `resolved_failure_notes`.
    exclude_groups: never these groups.
    token_budget: the most that the context block may take.
    history_tokens: the most that the word-for-word steps may take. None sends every step, and
        "auto" lets the prices decide.
    max_prompt_tokens: the ceiling on a whole prompt, whatever the prices.
    cache_read_price, cache_write_price: a cached token's prices, as multiples of a plain one's.
    tokenizer: "estimate", or a tiktoken encoding or model name.
    screen: quarantine lines of tool output that read as instructions.
    observe_only: change no request, and only record what would have been sent.
    remember_words: store what the user and the agent say, and show it to later conversations.
    selector: the path of learned weights to rank lines by, read at once. None is the heuristic.
    """

    include_groups: Groups | None = None
    exclude_groups: Groups = ()
    token_budget: Annotated[StrictInt, Field(gt=0)] = 2_000
    history_tokens: Annotated[StrictInt, Field(ge=0)] | Literal["auto"] | None = "auto"
    max_prompt_tokens: Annotated[StrictInt, Field(ge=1_000)] = 100_000
    cache_read_price: Price = 0.1
    cache_write_price: Price = 1.25
    tokenizer: str = "estimate"
    screen: StrictBool = True
    observe_only: StrictBool = False
    remember_words: StrictBool = True
    selector: Loaded = None

    def __init__(self, **options: Any) -> None:
        with checking("StatePlaneContextPolicy"):
            super().__init__(**options)


def shows(policy: StatePlaneContextPolicy, group: Group) -> bool:
    """Whether a fresh context may hold this group."""
    if policy.include_groups is None and group == "resolved_failure_notes":
        return False
    return allows(policy, group)


def allows(policy: StatePlaneContextPolicy, group: Group) -> bool:
    wanted = policy.include_groups is None or group in policy.include_groups
    return wanted and group not in policy.exclude_groups


def changed(policy: StatePlaneContextPolicy, **options: Any) -> StatePlaneContextPolicy:
    return StatePlaneContextPolicy(**{**policy.model_dump(exclude_unset=True), **options})
