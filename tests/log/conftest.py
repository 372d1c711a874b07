from tests.postgres_server import postgres
from tests.store.stores import new_target, store, target

__all__ = ["new_target", "postgres", "store", "target"]
