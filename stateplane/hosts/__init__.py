"""Working inside Claude Code and Codex, through their hooks.

A hook is a new process at every tool call, and loading the core takes some thirty times as long as
starting Python. So it has two halves:

- `hook` runs first. It redacts the event (`notes`), adds it to the spool, and asks the `lookout`
  whether there can be anything to say. These, `event` and `commands` import as little as they can,
  even of the standard library.
- `handler` runs only if so. It folds the spool into the log, and answers the host.
"""
