"""Checking, moving and clearing out sessions. Each function takes an open store and a name."""

from stateplane_core.maintenance.sessions import delete_session, prune_evidence, require_session
from stateplane_core.maintenance.transfer import (
    EXPORT_KEY,
    Import,
    check_export,
    export_session,
    import_session,
)
from stateplane_core.maintenance.verification import Verification, verify

__all__ = [
    "EXPORT_KEY",
    "Import",
    "Verification",
    "check_export",
    "delete_session",
    "export_session",
    "import_session",
    "prune_evidence",
    "require_session",
    "verify",
]
