"""Apart from StatePlane's own errors, so that recording an episode imports nothing of it."""


class EvalError(Exception):
    """An eval was given something that it cannot use."""
