"""A loopback stand-in for an OpenAI-compatible endpoint. It plays a script, and checks requests.

with ScriptedServer([[call("shell", command="ls")], [say("Done.")]]) as server:
    client = OpenAI(base_url=server.url, api_key="unused")
    ...
server.requests  # every request's JSON body, in order
"""

from examples.fix_a_bug.scripted_server.script import Json, Script, Tokens, Turn, call, say, think
from examples.fix_a_bug.scripted_server.server import ScriptedServer

__all__ = ["Json", "Script", "ScriptedServer", "Tokens", "Turn", "call", "say", "think"]
