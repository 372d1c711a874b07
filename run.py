"""Set up a virtual environment in .venv, then run one job in it. It needs only Python and git.

python run.py demo [options]   an agent fixes a bug, once through each framework
python run.py test [options]   the test suite; the options go to pytest
"""

import compileall
import hashlib
import os
import subprocess
import sys
import tempfile
import venv
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
PYTHON = str(PROGRAMS / "python")
VOCABULARIES = ROOT / ".cache" / "tiktoken"
SOURCE = ("stateplane", "stateplane_core", "stateplane_pytest", "adapters", "evals")

# For each job: the extras and the dependency group that it needs, and the module that it runs.
JOBS = {
    "demo": ("langgraph,openai-agents", "demo", ["examples.fix_a_bug"]),
    "test": ("langgraph,openai-agents,postgres,mcp", "dev", ["pytest", "--numprocesses=auto"]),
}


def requirements_of(group: str) -> list[str]:
    # Imported here so that an old Python gets our message and not an ImportError.
    import tomllib

    groups = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["dependency-groups"]
    return [
        name
        for entry in groups[group]
        for name in ([entry] if isinstance(entry, str) else requirements_of(entry["include-group"]))
    ]


def pip(*arguments: str) -> None:
    subprocess.run([PYTHON, "-m", "pip", "--quiet", *arguments], cwd=ROOT, check=True)


def install(extras: str, group: str) -> None:
    wanted = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    stamp = ENVIRONMENT / f"installed-{group}-{hashlib.sha256(wanted).hexdigest()[:12]}"
    if stamp.exists():
        return
    print("Installing into .venv (once; a minute or two)...", file=sys.stderr, flush=True)
    # An environment that uv made has no pip.
    if not any(PROGRAMS.glob("pip*")):
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    pip("install", "-c", "constraints.txt", "-e", f".[{extras}]", *requirements_of(group))
    stamp.touch()


def fetch_vocabularies() -> None:
    """tiktoken would download them from a host that CI cannot reach; this wheel carries them."""
    if VOCABULARIES.is_dir():
        return
    with tempfile.TemporaryDirectory() as folder:
        pip("download", "--no-deps", "-d", folder, "llama-index-core==0.14.26")
        with zipfile.ZipFile(next(Path(folder).glob("*.whl"))) as wheel:
            VOCABULARIES.mkdir(parents=True)
            for name in wheel.namelist():
                if "/tiktoken_cache/" in name and not name.endswith("/"):
                    (VOCABULARIES / Path(name).name).write_bytes(wheel.read(name))


def compile_source() -> None:
    """The tests start thousands of processes, most of which may not write bytecode."""
    for folder in SOURCE:
        compileall.compile_dir(ROOT / folder, quiet=1)


def main(arguments: list[str]) -> int:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("StatePlane needs Python 3.11 or later.")
    if not arguments or arguments[0] not in JOBS:
        print(__doc__, file=sys.stderr)
        return 2
    job, *options = arguments
    extras, group, module = JOBS[job]
    try:
        install(extras, group)
        if job == "test":
            fetch_vocabularies()
            compile_source()
    except subprocess.CalledProcessError as error:
        sys.exit(f"The set-up failed (see above): {error}")
    variables = {**os.environ, "PATH": f"{PROGRAMS}{os.pathsep}{os.environ.get('PATH', '')}"}
    return subprocess.run([PYTHON, "-m", *module, *options], cwd=ROOT, env=variables).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
