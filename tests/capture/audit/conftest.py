from tests.cli.shell import cli

__all__ = ["cli"]
