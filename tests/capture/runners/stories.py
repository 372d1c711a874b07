"""Fixes in steps, typed as agents type them. Their real output is kept in `outputs/`.

After each command come the open failures' ids, and the places of the current errors. None leaves
them as they were.
"""

from typing import NamedTuple


class Story(NamedTuple):
    files: dict[str, str]
    steps: list[tuple[str, list[str] | None]]
    # Only the source tells which tests were skipped. Without it, a fixed test stays open longer.
    needs_source: bool = False


def package(name, **scripts):
    listed = ", ".join(f'"{key}": "{command}"' for key, command in scripts.items())
    return f'{{"name": "{name}", "version": "1.0.0", "scripts": {{{listed}}}}}'


def monorepo(script, start=""):
    test = start + (
        "const value = 1;\n"
        "describe('sum', () => { it('adds', () => { expect(value).toBe(2); }); });\n"
        "it('loads', () => {});\n"
    )
    return {
        "package.json": '{"name": "root", "private": true, "workspaces": ["packages/*"]}',
        "pnpm-workspace.yaml": "packages: ['packages/*']\n",
        **{
            f"packages/{n}/package.json": package(f"@shop/{n}", test=script) for n in ("api", "web")
        },
        **{f"packages/{n}/src/sum.test.js": test for n in ("api", "web")},
    }


def fix(file, old="value = 1", new="value = 2"):
    return f"sed -i 's/{old}/{new}/' {file}", None


API, WEB = (f"packages/{name}/src/sum.test.js" for name in ("api", "web"))
API_ADDS, WEB_ADDS = f"{API}::sum > adds", f"{WEB}::sum > adds"
VITEST = "import { describe, it, expect, beforeAll, beforeEach } from 'vitest';\n"
NODE = "const { describe, it, before } = require('node:test');\n"
BUN = "import { describe, it, expect, beforeAll } from 'bun:test';\n"


def troubles(script, start="", *, hook="beforeAll", slow="async () => { await nap(); }, 50"):
    return {
        "package.json": package("shop", test=script),
        "test/db.test.js": f"""{start}const isUp = false;
describe('db', () => {{
  {hook}(() => {{ if (!isUp) throw new Error('no database'); }});
  it('reads', () => {{}});
  it('writes', () => {{}});
}});
""",
        "test/misc.test.js": f"""{start}const delay = 500;
const nap = () => new Promise((wake) => setTimeout(wake, delay));
it('is quick', {slow});
it('parses', () => {{ if (delay) JSON.parse('{{'); }});
it.skip('later', () => {{}});
it('works', () => {{}});
""",
    }


def troubled(script, *by_hook):
    quick, parses = "test/misc.test.js::is quick", "test/misc.test.js::parses"
    database = [f"test/db.test.js::{name}" for name in by_hook]
    return [
        ("npm test 2>&1 | tail -150", [*database, quick, parses]),
        fix("test/db.test.js", "isUp = false", "isUp = true"),
        (f"{script} test/db.test.js 2>&1 | tail -30", [quick, parses]),
        fix("test/misc.test.js", "it(.parses", "it.skip(\\x27parses"),
        ("npm test", None),
        fix("test/misc.test.js", "delay = 500", "delay = 0"),
        ("npm test -- test/misc.test.js", [parses]),
        fix("test/misc.test.js", "it.skip(.parses", "it(\\x27parses"),
        ("timeout 60 npm test 2>&1 | tail -30", []),
    ]


GO = "example.com/shop/internal"
GO_TEST = 'package {}\nimport ("testing"; "time")\nvar _ = time.Now\nconst value = 1\n{}\n'
CRATE = '[package]\nname = "{}"\nversion = "0.1.0"\nedition = "2021"\n'
LIBRARY = """/// ```
/// assert_eq!(NAME::value(), 2);
/// ```
pub fn value() -> u32 { let value = 1; value }
#[cfg(test)]
mod tests {
    #[test]
    fn adds() { assert_eq!(super::value(), 2); }
    #[test]
    fn finds() { let found = None::<u32>; found.unwrap(); }
    #[test]
    #[ignore]
    fn later() {}
}
"""

STORIES = {
    "jest-workspaces": Story(
        monorepo("jest"),
        [
            ("cd packages/api && npm test -- src/sum.test.js 2>&1 | tail -30", [API_ADDS]),
            ("npm test --workspaces", [API_ADDS, WEB_ADDS]),
            fix(WEB),
            ("npm test -w packages/web", [API_ADDS]),
            ("cd packages/web && npx jest --silent 2>&1 | tail -5", None),
            ("npm test --workspaces 2>&1 | grep -E '^Tests:'", None),
            fix(API),
            ("npm --prefix packages/api test -- -t adds", []),
        ],
    ),
    "vitest-workspaces": Story(
        monorepo("vitest run", VITEST),
        [
            ("pnpm -r --no-bail test", [API_ADDS, WEB_ADDS]),
            fix(WEB),
            ("pnpm --filter @shop/web test 2>&1 | tail -20", [API_ADDS]),
            ("npx vitest run 2>&1 | tail -40", None),
            ("cd packages/web && npx vitest run src/sum.test.js", None),
            fix(API),
            ("pnpm -r test 2>&1 | tail -30", []),
        ],
    ),
    "jest-troubles": Story(troubles("jest"), troubled("npx jest", "db > reads", "db > writes")),
    "vitest-troubles": Story(
        troubles("vitest run", VITEST), troubled("npx vitest run", "db"), needs_source=True
    ),
    "bun-troubles": Story(troubles("bun test", BUN), troubled("bun test", "db")),
    "mocha-troubles": Story(
        troubles("mocha", hook="before", slow="function () { this.timeout(50); return nap(); }"),
        troubled("npx mocha", "db"),
    ),
    "node-troubles": Story(
        troubles("node --test", NODE, hook="before", slow="{ timeout: 50 }, () => nap()"),
        troubled("node --test", "db"),
    ),
    "jest-snapshots": Story(
        {
            "package.json": package("shop", test="jest"),
            "view.test.js": "const value = 1;\nmodule.exports = (a) => { if (a) return 1; };\n"
            "it('renders', () => { expect({ value }).toMatchSnapshot(); });\n"
            "it.each([1, 2])('counts %i', (n) => { expect(n * value).toBeLessThan(3); });\n",
            "half.js": "module.exports = () => 1;\n",
        },
        [
            ("npx jest", []),
            fix("view.test.js"),
            ("npx jest --ci", ["view.test.js::counts 2", "view.test.js::renders"]),
            ("npx jest -u -t renders", ["view.test.js::counts 2"]),
            ("npx jest nothing_like_it --passWithNoTests", None),
            fix("view.test.js", "LessThan(3)", "LessThan(5)"),
            (
                "npx jest --coverage --collectCoverageFrom=half.js"
                """ --coverageThreshold='{"global":{"lines":90}}'""",
                [],
            ),
        ],
    ),
    "go-troubles": Story(
        {
            "go.mod": "module example.com/shop\n\ngo 1.22\n",
            "internal/a/a_test.go": GO_TEST.format(
                "a",
                "func TestIndex(t *testing.T) { _ = make([]int, value)[1] }\n"
                'func TestAfter(t *testing.T) { t.Fatal("after") }',
            ),
            "internal/b/b_test.go": GO_TEST.format(
                "b", "func TestSlow(t *testing.T) { time.Sleep((2 - value) * time.Hour) }"
            ),
        },
        [
            ("go test ./internal/a/ -run TestAfter -count=1", [f"{GO}/a::TestAfter"]),
            (
                "go test -timeout 2s ./... 2>&1 | tail -80",
                [f"{GO}/a::TestAfter", f"{GO}/a::TestIndex", f"{GO}/b::TestSlow"],
            ),
            fix("internal/a/a_test.go"),
            ("cd internal/a && go test -v .", [f"{GO}/a::TestAfter", f"{GO}/b::TestSlow"]),
            fix("internal/a/a_test.go", "t.Fatal", "t.Skip"),
            ("go test ./internal/a", None),
            fix("internal/b/b_test.go"),
            ("go test -v ./... 2>&1 | grep -E '^(---|ok|FAIL)'", [f"{GO}/a::TestAfter"]),
            fix("internal/a/a_test.go", "t.Skip", "t.Log"),
            ("go vet ./... && go test ./... 2>&1 | tail -5", []),
        ],
        needs_source=True,
    ),
    "cargo-workspace": Story(
        {
            "Cargo.toml": '[workspace]\nmembers = ["crates/*"]\nresolver = "2"\n',
            **{f"crates/{n}/Cargo.toml": CRATE.format(f"shop-{n}") for n in ("api", "web")},
            **{
                f"crates/{n}/src/lib.rs": LIBRARY.replace("NAME", f"shop_{n}")
                for n in ("api", "web")
            },
        },
        [
            (
                "cargo test -p shop-web 2>&1 | tail -25",
                ["shop_web::tests::adds", "shop_web::tests::finds"],
            ),
            (
                "cargo test --workspace",
                [f"shop_{n}::tests::{t}" for n in ("api", "web") for t in ("adds", "finds")],
            ),
            fix("crates/api/src/lib.rs"),
            (
                "cd crates/api && cargo test -q",
                ["shop_api::tests::finds", "shop_web::tests::adds", "shop_web::tests::finds"],
            ),
            fix("crates/api/src/lib.rs", "None::<u32>", "Some(1)"),
            ("cd crates/api && cargo test -q", ["shop_web::tests::adds", "shop_web::tests::finds"]),
            fix("crates/web/src/lib.rs"),
            ("cargo nextest run --no-fail-fast", ["shop_web::tests::finds"]),
            fix("crates/web/src/lib.rs", "None::<u32>", "Some(1)"),
            ("cargo test --workspace 2>&1 | grep 'test result'", []),
        ],
        needs_source=True,
    ),
}
