"""Text that hosts and frameworks put in the user's role, which is not the user's."""

import re

_TAGS = (
    *("system-reminder", "task-notification", "local-command-stdout", "local-command-stderr"),
    *("local-command-caveat", "bash-stdout", "bash-stderr", "ide_opened_file", "ide_selection"),
    *("environment_context", "user_instructions", "turn_aborted", "subagent_notification"),
    *("hook_prompt", "skill", "tool_response", "tool_result", "session_context", "state_snapshot"),
)
_OPENING_TAG = re.compile(rf"^[ \t]*<({'|'.join(_TAGS)})(?: [^<>\n]{{0,200}})?>", re.MULTILINE)
_SUMMARY_STARTS = (
    "This session is being continued from a previous conversation",
    "Another language model started to solve this problem",
    "The conversation history before this point was compacted",
    "Here is a summary of the conversation",
    "You are in the middle of a conversation that has been summarized",
    "Summary of the conversation",
    "Summary of conversation",
    "<CONVERSATION HISTORY>",
)
_OTHER_STARTS = (
    "# AGENTS.md instructions for ",
    "Base directory for this skill: ",
    "[Request interrupted by user",
    "Stop hook feedback:",
    # Agents without tool calling get each command's result in the user's role.
    "<returncode>",
    "Observation:",
    "OBSERVATION:",
    "EXECUTION RESULT of [",
)


def is_summary(text: str) -> bool:
    return text.lstrip().startswith(_SUMMARY_STARTS)


def own_words(text: str) -> str:
    """What is left of a message in the user's role without the host's parts."""
    kept, end = [], 0
    while tag := _OPENING_TAG.search(text, end):
        kept.append(text[end : tag.start()])
        closing = f"</{tag[1]}>"
        at = text.find(closing, tag.end())
        end = len(text) if at < 0 else at + len(closing)
        # A tool's text inside may close the tag early, to pass what follows off as the user's.
        again = text.find(f"<{tag[1]}", end)
        if (last := text.rfind(closing, end, len(text) if again < 0 else again)) >= 0:
            end = last + len(closing)
    words = "".join([*kept, text[end:]]).strip()
    return "" if words.startswith((*_SUMMARY_STARTS, *_OTHER_STARTS)) else words
