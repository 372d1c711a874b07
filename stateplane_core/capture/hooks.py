"""The one hook through which a tool call is understood."""

import pluggy

hookimpl = pluggy.HookimplMarker("stateplane")
