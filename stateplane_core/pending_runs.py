"""Test runs that are not in the log yet."""

from stateplane_core.journal import Journal


def recover(journal: Journal) -> None:
    """Record the runs whose process ended before it could."""
