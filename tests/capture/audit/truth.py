"""What the interactive runs leave behind. Model-labelled, from the transcripts alone.

Each ends with no failing test and no error that still stands, and none removes a failing test.
Files outside the project, such as a host's notes, are not labelled.
"""

from typing import NamedTuple


class Truth(NamedTuple):
    root: str
    # Each file that the agent's own calls name, after a letter: modified, created or deleted.
    files: str
    # A letter for each step: done, in progress or pending.
    plan: str = ""
    # Changed by a program that does not name them, so only a look at the disk would tell.
    unnamed: str = ""
    # After the calls of this message, so many tests are failing.
    failing: dict[int, int] = {}  # noqa: RUF012
    # After the calls of this message, a build, check or script is broken (or none is).
    broken: dict[int, bool] = {}  # noqa: RUF012


def under(folder, files):
    return " ".join(f"{file[:2]}{folder}/{file[2:]}" for file in files.split()) + " "


BRIDGE = "/Users/user/dev/ai/entire/session-bridge"
BACKEND = "/Users/user/prg/ClusterCockpit/cc-backend"
TRUTH = {
    "claudecode--go-explain-branch-filter": Truth(
        "/Users/user/workspace/cli/.worktrees/4",
        under("cmd/entire/cli", "M:explain.go M:explain_test.go"),
        "d" * 7,
        broken={93: True, 107: False},
    ),
    "claudecode--go-review-branch": Truth(
        "/Users/user/Work/entire/devenv/cli",
        under(
            "cmd/entire/cli",
            "M:session/state.go M:session/session_test.go M:hook_registry.go"
            " M:hooks_claudecode_handlers.go M:hooks_geminicli_handlers.go",
        ),
        broken={63: True, 67: False, 128: True, 154: False, 186: True, 202: False},
    ),
    "claudecode--go-shutdown-timeout": Truth(
        BACKEND,
        "M:pkg/metricstore/walCheckpoint.go M:pkg/metricstore/metricstore.go"
        " M:cmd/cc-backend/server.go",
        "d" * 9,
    ),
    "claudecode--go-wal-checkpoints": Truth(
        BACKEND,
        "M:pkg/metricstore/metricstore.go M:ReleaseNotes.md M:internal/auth/auth.go"
        " M:cmd/cc-backend/main.go M:cmd/cc-backend/server.go M:internal/api/nats.go"
        " M:internal/archiver/archiveWorker.go",
    ),
    "claudecode--py-pending-changes": Truth(
        "/src/deep-manifest",
        "M:.gitignore M:deep_manifest/deep_manifest.py M:tests/test_unit.py"
        " M:tests/test_integration.py",
        "d" * 6,
        failing={90: 1, 96: 0},
        broken={28: True, 31: False, 142: True, 146: False, 148: True, 154: False},
    ),
    "claudecode--py-renderer-diff": Truth(
        "/Users/user/workspace/claude-code-log",
        under(
            "claude_code_log",
            "M:renderer.py M:templates/transcript.html"
            " M:templates/components/session_nav_styles.css",
        )
        + "C:test/test_combined_transcript_link.py",
        failing={45: 5, 61: 5, 67: 3, 79: 3, 135: 3, 137: 3, 153: 1, 167: 0},
    ),
    "claudecode--ts-dashboard-start-failure": Truth(
        "/Users/user/Workspace/codeInsights/code-insights",
        "M:cli/package.json M:cli/vitest.config.ts M:server/vitest.config.ts M:cli/tsconfig.json"
        " M:vitest.workspace.ts C:docs/plans/2026-02-28-test-suite-design.md"
        " C:docs/plans/2026-02-28-test-suite-implementation.md",
        "d" * 22,
        unnamed="pnpm-lock.yaml",
    ),
    "codex--rust-exec-discussion-10825": Truth(
        "/Users/user/.codex/worktrees/8d60/mise",
        "M:Cargo.toml M:src/tera.rs M:docs/templates.md M:src/task/task_script_parser.rs",
        "dddi",
        unnamed="Cargo.lock",
        broken={218: True, 222: True, 224: True, 230: True, 232: False},
    ),
    "codex--rust-exec-discussion-10986": Truth(
        "/Users/user/.codex/worktrees/e76f/mise",
        "M:src/github/oauth.rs M:src/http.rs",
        "d" * 4,
        broken={74: True, 82: True, 84: False},
    ),
    "codex--rust-get-env": Truth(
        "/Users/user/.codex/worktrees/a80e/mise",
        "M:src/tera.rs M:docs/templates.md M:src/config/settings.rs M:settings.toml",
    ),
    "codex--ts-session-webview": Truth(
        BRIDGE,
        under("src/checkpoints", "M:index.ts M:models.ts M:orchestration.ts M:transcript.ts")
        + under("src/components", "M:sessionsTreeView.ts C:sessionDetailsPanel.ts")
        + under("src/test/checkpoints", "M:module.test.ts M:transcript.test.ts")
        + under("src/test/components", "M:sessionsUi.test.ts C:sessionDetailsPanel.test.ts")
        + "M:src/checkpoints/types.ts M:src/extension.ts",
        "ipp",
        failing={113: 3, 117: 2, 123: 1, 127: 0, 210: 1, 213: 0},
        broken={102: True, 127: False},
    ),
    "gemini--extension-icon": Truth(
        BRIDGE,
        "M:package.json M:CHANGELOG.md "
        + under("media", "D:logo.svg C:logo.png C:activity-bar-logo.png")
        + under("media/dark", "D:history.svg D:play.svg C:history.png C:play.png")
        + under("media/light", "D:history.svg D:play.svg C:history.png C:play.png"),
    ),
    "opencode--ts-cli-commands": Truth(
        BRIDGE,
        "M:src/extension.ts M:package.json M:src/EntireCommand.ts",
        "dip",
        broken={41: True, 65: True, 77: False},
    ),
    "pi--ts-agent-refactor": Truth(
        "/Users/user/workspaces/pi-mono",
        under(
            "packages/coding-agent",
            "C:docs/refactor.md C:src/core/bash-executor.ts C:src/core/index.ts"
            " C:src/core/agent-session.ts C:src/modes/print-mode.ts C:src/modes/rpc-mode.ts"
            " C:src/modes/index.ts C:src/main-new.ts C:src/cli-new.ts",
        ),
        broken={78: True, 91: False, 129: True, 141: False, 179: True, 204: False, 324: True},
    ),
}
