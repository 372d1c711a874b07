"""A line of surface.txt is promised for good: lines may be added there, and never removed."""

from pathlib import Path

from tests.release.surface import public_surface

PROMISED = set(Path(__file__).with_name("surface.txt").read_text().splitlines())


def test_all_that_was_promised_is_still_there():
    assert sorted(PROMISED - set(public_surface())) == []


def test_nothing_has_become_public_by_accident():
    assert sorted(set(public_surface()) - PROMISED) == []
