"""The errors that we raise on purpose."""


class StatePlaneError(Exception):
    """The base of every error that StatePlane raises on purpose."""


class InvalidInputError(StatePlaneError, ValueError):
    """The caller gave something that we cannot use. Nothing was written."""


class StoreError(StatePlaneError):
    """The store could not be opened, read or written."""


class CorruptLogError(StoreError):
    """The stored log is not what was written."""


class MissingExtraError(StatePlaneError, ImportError):
    """An optional dependency is not installed."""

    @classmethod
    def naming(cls, extra: str, missing: ImportError) -> "MissingExtraError":
        return cls(
            f'this needs the "{extra}" extra (stateplane-agents[{extra}]): {missing}. '
            f'In a StatePlane checkout, run: pip install ".[{extra}]"'
        )
