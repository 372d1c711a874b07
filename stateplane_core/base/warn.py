"""Warnings that cannot harm the host."""

import logging
import warnings


def warn(message: str) -> None:
    try:
        warnings.warn(f"stateplane: {message}", RuntimeWarning, stacklevel=3)
    except RuntimeWarning:
        # Under -Werror the warning would end the agent's run.
        logging.getLogger("stateplane").warning(message)


class Warner:
    """Warns once on each topic."""

    def __init__(self) -> None:
        self._topics: set[str] = set()

    def once(self, topic: str, message: str) -> None:
        if topic not in self._topics:
            self._topics.add(topic)
            warn(message)
