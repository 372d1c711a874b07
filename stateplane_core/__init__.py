"""StatePlane's internals. Nothing here is public: import from `stateplane`.

PYTEST_DONT_REWRITE
"""
