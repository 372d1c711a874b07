"""One small shop in each language, with the commands whose real output is kept in `outputs/`.

Four tests can fail. Two of them have one name, in two files. In the source, `@name@` becomes 1
while that test's bug is there, and `@broken@` becomes a line that does not build.
"""

from typing import NamedTuple

ROUNDS, BULK, PRICE_EMPTY, CART_EMPTY = ALL = ("rounds", "bulk", "price_empty", "cart_empty")
PRICE, EMPTY = (ROUNDS, BULK, PRICE_EMPTY), (PRICE_EMPTY, CART_EMPTY)
BUGS = {"red": ALL, "half": (BULK, CART_EMPTY), "green": (), "broken": ()}


class Project(NamedTuple):
    files: dict[str, str]
    broken: str
    # The tests that each command runs, or the files that it checks. The first runs them all.
    commands: dict[str, tuple[str, ...]]


def source(project, path, state):
    text = project.files[path].replace("@broken@", project.broken if state == "broken" else "")
    for bug in ALL:
        text = text.replace(f"@{bug}@", str(int(bug in BUGS[state])))
    return text


def javascript(script, imports, commands):
    is_module = imports.startswith("import")
    names = "{ toTens, total, discount, size }"
    loads = f"import assert from 'node:assert';\nimport {names} from '../src/shop.js';"
    if not is_module:
        loads = f"const assert = require('node:assert');\nconst {names} = require('../src/shop');"
    kind = "module" if is_module else "commonjs"
    files = {
        "package.json": f'{{"name": "shop", "version": "1.0.0", "type": "{kind}",'
        f' "scripts": {{"test": "{script}"}}}}',
        "Makefile": f".PHONY: test\ntest:\n\t{script}\n",
        "src/shop.js": f"""@broken@
const toTens = (n) => n + 5 - 10 * @rounds@;
const total = (units) => units * (90 + 10 * @bulk@);
const discount = () => @price_empty@;
const size = () => @cart_empty@;
{"export" if is_module else "module.exports ="} {names};
""",
        "test/price.test.js": f"""{imports}
{loads}
describe('price', () => {{
  describe('toTens', () => {{
    it('rounds half up', () => {{ assert.strictEqual(toTens(15), 20); }});
  }});
  it('totals a bulk order', () => {{ assert.strictEqual(total(10), 900); }});
  it('formats cents', () => {{ console.log('cents'); }});
}});
it('is empty', () => {{ assert.strictEqual(discount(), 0); }});
""",
        "test/cart.test.js": f"""{imports}
{loads}
it('adds an item', () => {{}});
it('is empty', () => {{ assert.strictEqual(size(), 0); }});
""",
    }
    return Project(files, "import './rates.js';" if is_module else "require('./rates');", commands)


VITEST = javascript(
    "vitest run",
    "import { describe, it } from 'vitest';",
    {
        "npx vitest run": ALL,
        "npx vitest run -t 'rounds half up'": (ROUNDS,),
        "npx vitest run price": PRICE,
        "FORCE_COLOR=1 npx vitest run --reporter=verbose": ALL,
        "npx vitest run --reporter=dot": ALL,
        "CLAUDECODE=1 pnpm test": ALL,
    },
)
NODE = javascript(
    "node --test",
    "const { describe, it } = require('node:test');",
    {
        "node --test": ALL,
        "node --test --test-name-pattern='rounds half up'": (ROUNDS,),
        "node --test test/price.test.js": PRICE,
        "FORCE_COLOR=1 node --test --test-reporter=spec": ALL,
        "node --test --test-reporter=dot": ALL,
        "make test": ALL,
    },
)
GO_TEST = 'if got := {}; got != {} {{\n\t\tt.Errorf("got %d", got)\n\t}}'
JAVA_TEST = """package shop;
import static org.junit.jupiter.api.Assertions.assertEquals;
import org.junit.jupiter.api.*;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
"""
POM = """<project><modelVersion>4.0.0</modelVersion>
<groupId>shop</groupId><artifactId>shop</artifactId><version>1</version>
<properties><maven.compiler.release>17</maven.compiler.release>
<project.build.sourceEncoding>UTF-8</project.build.sourceEncoding></properties>
<dependencies><dependency><groupId>org.junit.jupiter</groupId><artifactId>junit-jupiter</artifactId>
<version>5.11.4</version><scope>test</scope></dependency></dependencies>
<build><plugins>
<plugin><artifactId>maven-resources-plugin</artifactId><version>3.3.1</version></plugin>
<plugin><artifactId>maven-compiler-plugin</artifactId><version>3.13.0</version></plugin>
<plugin><artifactId>maven-surefire-plugin</artifactId><version>3.5.4</version>
<dependencies><dependency><groupId>org.codehaus.plexus</groupId><artifactId>plexus-utils</artifactId>
<version>3.5.1</version></dependency></dependencies></plugin>
</plugins></build></project>
"""

RUNNERS = {
    "jest": javascript(
        "jest",
        "",
        {
            "npx jest": ALL,
            "npx jest -t 'rounds half up'": (ROUNDS,),
            "npm test -- test/price.test.js": PRICE,
            "FORCE_COLOR=1 npx jest --verbose": ALL,
            "CLAUDECODE=1 yarn test": ALL,
            "pnpm exec jest -t 'is empty'": EMPTY,
        },
    ),
    "vitest": VITEST,
    "vitest-3": VITEST,
    "mocha": javascript(
        "mocha",
        "",
        {
            "npx mocha": ALL,
            "npm test -- --grep 'rounds half up'": (ROUNDS,),
            "npx mocha test/price.test.js": PRICE,
            "bun run test --color": ALL,
            "npx mocha -R dot": ALL,
            "npx mocha -R list": ALL,
            "make test": ALL,
        },
    ),
    "node-20": NODE,
    "node": NODE,
    "bun": javascript(
        "bun test",
        "import { describe, it } from 'bun:test';",
        {
            "bun test": ALL,
            "bun test -t 'rounds half up'": (ROUNDS,),
            "bun test price": PRICE,
            "FORCE_COLOR=1 bun test": ALL,
            "CLAUDECODE=1 bun run test": ALL,
            "bun test --dots": ALL,
        },
    ),
    "go": Project(
        {
            "go.mod": "module example.com/shop\n\ngo 1.22\n",
            "Makefile": "test:\n\tgo test ./...\n",
            "price/price.go": """package price
@broken@
func ToTens(n int) int { return n + 5 - 10*@rounds@ }
func Total(n int) int { return n * (90 + (n/10)*10*@bulk@) }
func Discount() int { return @price_empty@ }
""",
            "price/price_test.go": f"""package price
import "testing"
func TestRoundsHalfUp(t *testing.T) {{\n\t{GO_TEST.format("ToTens(15)", 20)}\n}}
func TestTotal(t *testing.T) {{
\tt.Run("single item", func(t *testing.T) {{ t.Log("one") }})
\tt.Run("bulk order", func(t *testing.T) {{\n\t{GO_TEST.format("Total(10)", 900)}\n}})
}}
func TestIsEmpty(t *testing.T) {{\n\t{GO_TEST.format("Discount()", 0)}\n}}
""",
            "cart/cart.go": "package cart\n@broken@\nfunc Size() int { return @cart_empty@ }\n",
            "cart/cart_test.go": f"""package cart
import "testing"
func TestAdds(t *testing.T) {{}}
func TestIsEmpty(t *testing.T) {{\n\t{GO_TEST.format("Size()", 0)}\n}}
""",
        },
        "var _ = rates",
        {
            "go test ./...": ALL,
            "go test ./... -run TestRoundsHalfUp": (ROUNDS,),
            "go test ./price -run 'TestTotal/single'": (),
            "cd price && go test": PRICE,
            "go test -v ./...": ALL,
            "go test -json ./...": ALL,
            "make test": ALL,
        },
    ),
    "cargo": Project(
        {
            "Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n',
            "src/lib.rs": """@broken@
pub fn size() -> u32 { @cart_empty@ }
#[test]
fn is_empty() { assert_eq!(@price_empty@, 0); }
#[cfg(test)]
mod tests {
    #[test]
    fn bulk_order() { assert_eq!(900 + 100 * @bulk@, 900); }
    #[test]
    fn formats_cents() {}
    mod tens {
        #[test]
        fn rounds_half_up() { assert_eq!(20 - 10 * @rounds@, 20, "of 15"); }
    }
}
""",
            "tests/cart.rs": "#[test]\nfn is_empty() { assert_eq!(shop::size(), 0); }\n",
        },
        "use rates::RATE;",
        {
            "cargo test --no-fail-fast": ALL,
            "cargo test rounds_half_up": (ROUNDS,),
            "cargo test --lib": PRICE,
            "cargo test --test cart": (CART_EMPTY,),
            "cargo test --no-fail-fast --color always -- --nocapture": ALL,
            "cargo test -q --no-fail-fast": ALL,
        },
    ),
    "maven": Project(
        {
            "pom.xml": POM,
            "src/main/java/shop/Shop.java": """package shop;
class Shop {
  @broken@
  static int toTens(int n) { return n + 5 - 10 * @rounds@; }
  static int total(int n) { return n * (90 + n / 10 * 10 * @bulk@); }
  static int discount() { return @price_empty@; }
  static int size() { return @cart_empty@; }
}
""",
            "src/test/java/shop/PriceTest.java": JAVA_TEST
            + """class PriceTest {
  @Nested class Tens {
    @Test void roundsHalfUp() { assertEquals(20, Shop.toTens(15)); }
  }
  @ParameterizedTest @ValueSource(ints = {1, 10})
  void bulkOrder(int n) { assertEquals(90 * n, Shop.total(n)); }
  @Test void isEmpty() { assertEquals(0, Shop.discount()); }
}
""",
            "src/test/java/shop/CartTest.java": JAVA_TEST
            + """class CartTest {
  @Test void adds() {}
  @Test void isEmpty() { assertEquals(0, Shop.size()); }
}
""",
        },
        "int rate = RATE;",
        {
            "mvn -B test": ALL,
            "mvn -q test -Dtest='PriceTest$Tens#roundsHalfUp'": (ROUNDS,),
            "mvn test -Dtest=PriceTest": PRICE,
            "mvn -q test": ALL,
        },
    ),
}


def checked(suffix, line, files, commands):
    """In place of tests, two source files can each have an error."""
    sources = {
        f"src/price.{suffix}": line.replace("@@", "@rounds@"),
        f"src/cart.{suffix}": line.replace("@@", "@bulk@"),
    }
    return Project({**files, **sources}, "", commands)


BOTH = (ROUNDS, BULK)
CHECKERS = {
    "tsc": checked(
        "ts",
        "export const bug: 0 = @@;\n",
        {
            "package.json": '{"name": "shop", "scripts": {"check": "tsc --noEmit"}}',
            "tsconfig.json": '{"compilerOptions": {"types": [], "lib": ["es5"]}}',
        },
        {"npx tsc --noEmit": BOTH, "npx tsc --noEmit --pretty": BOTH, "pnpm run check": BOTH},
    ),
    "eslint": checked(
        "js",
        "var old = 0;\nexport const bug0 = old;\nexport const value = bug@@;\n",
        {
            "package.json": '{"name": "shop", "type": "module", "scripts": {"lint": "eslint ."}}',
            "eslint.config.js": "export default [{rules: {'no-undef': 2, 'no-var': 1}}];",
        },
        {
            "npx eslint .": BOTH,
            "npx eslint src/price.js": (ROUNDS,),
            "npm run lint -- --color": BOTH,
            "bun run lint": BOTH,
        },
    ),
    "ruff": checked(
        "py",
        "bug0 = 0\nvalue = bug@@\n",
        {"Makefile": "lint:\n\truff check .\n"},
        {
            "ruff check .": BOTH,
            "ruff check src/price.py": (ROUNDS,),
            "uv run --no-project ruff check --output-format concise src": BOTH,
            "FORCE_COLOR=1 python -m ruff check --output-format grouped": BOTH,
            "make lint": BOTH,
        },
    ),
    "mypy": checked(
        "py",
        "from typing import Literal\nbug: Literal[0] = @@\n",
        {},
        {
            "mypy src": BOTH,
            "mypy src/price.py": (ROUNDS,),
            "python -m mypy --pretty --show-column-numbers .": BOTH,
            "FORCE_COLOR=1 uv run --no-project mypy src": BOTH,
        },
    ),
    "gcc": checked(
        "c",
        "static int bug0;\nstatic int value(void) { return bug@@; }\n",
        {"Makefile": "all: price.o cart.o\n%.o: src/%.c\n\tgcc -c $< -o /dev/null\n"},
        {
            "gcc -fsyntax-only src/price.c src/cart.c": BOTH,
            "gcc -c -fdiagnostics-color=always src/price.c -o /dev/null": (ROUNDS,),
            "make -k": BOTH,
            "make": BOTH,
        },
    ),
}
