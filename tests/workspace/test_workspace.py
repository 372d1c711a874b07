import os
import random
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from stateplane_core.base.errors import StatePlaneError
from stateplane_core.events.payloads import DiskSeen
from stateplane_core.state.files import change_file, see_disk
from stateplane_core.state.ledger import WorkspaceLedger
from stateplane_core.workspace import contents
from stateplane_core.workspace.versions import Texts
from stateplane_core.workspace.watcher import Workspace
from tests.workspace.project import COMMIT, shell


class Watched:
    """A folder, a watcher on it, and the reducer's part of the log."""

    def __init__(self, root):
        self.root = root
        self.space, self.texts = WorkspaceLedger(), {}
        self.workspace = Workspace(root)

    def shell(self, script):
        return shell(self.root, script)

    def sync(self):
        scan, texts = self.workspace.scan(self.space.disk), Texts(self.texts.get, self.texts)
        payloads = self.workspace.changes(self.space, scan, texts)
        assert self.workspace.changes(self.space, scan, texts) == payloads
        for payload in payloads:
            if isinstance(payload, DiskSeen):
                see_disk(self.space, payload, self.space.disk.event + 1)
            else:
                change_file(self.space, payload, [], self.space.disk.event + 1)
        assert self.workspace.changes(self.space, scan, texts) == []
        return payloads[:-1]

    def after(self, script):
        self.shell(script)
        return [(p.change, p.path, p.added_lines, p.removed_lines) for p in self.sync()]

    def move_to(self, root):
        self.root, self.workspace = root, Workspace(root)


SETUPS = {
    "git": f"git init -q; {COMMIT}",
    "sha256": f"git init -q --object-format=sha256; {COMMIT}",
    "no commits": "git init -q",
    "subfolder": f"git init -q ..; echo other > ../a.py; git add ../a.py; {COMMIT}",
    "ignored subfolder": "git init -q ..; echo work > ../.gitignore",
    "no git": ":",
}


def watched_after(tmp_path, setup):
    (tmp_path / "work").mkdir()
    watched = Watched(tmp_path / "work")
    assert watched.after(f"seq 3 > a.py; seq 9 > b.py; {setup}") == []
    return watched


@pytest.fixture(params=SETUPS)
def anywhere(request, tmp_path):
    return watched_after(tmp_path, SETUPS[request.param])


@pytest.fixture
def repo(tmp_path):
    return watched_after(tmp_path, SETUPS["git"])


def test_creates_edits_renames_and_deletes(anywhere):
    assert anywhere.after("mkdir d; seq 2 > d/c.py") == [("created", "d/c.py", 2, 0)]
    assert anywhere.after("sed -i s/2/x/ a.py") == [("modified", "a.py", 1, 1)]
    assert anywhere.after("sed -i s/x/y/ a.py") == [("modified", "a.py", 1, 1)]
    assert anywhere.after("mv b.py e.py") == [("renamed", "e.py", 0, 0)]
    assert anywhere.after("rm -r d") == [("deleted", "d/c.py", 0, 2)]
    assert anywhere.after("touch a.py; chmod +x a.py; echo outside > ../a.py") == []
    anywhere.after("seq 3 > a.py; mv e.py b.py")
    changes = {path: file.change for path, file in anywhere.space.touched_files.items()}
    assert (changes["a.py"], changes["b.py"]) == ("reverted", "reverted")


def test_caches_environments_and_the_store_are_never_reported(anywhere):
    anywhere.workspace = Workspace(anywhere.root, ignore=[anywhere.root / "my.db"])
    script = """
        mkdir -p .stateplane d/__pycache__ .pytest_cache env/lib my.db.pending
        touch .stateplane/x d/__pycache__/x .pytest_cache/x env/pyvenv.cfg env/lib/x.py
        touch my.db my.db-wal my.db-shm my.db.pending/x .coverage .coveragerc; mkfifo pipe
    """
    assert anywhere.after(script) == [("created", ".coveragerc", 0, 0)]


def test_odd_names_links_and_binary_files(anywhere):
    names = ["a b", 'q"\\', "new\nline", "é", "-x", ":(top)*", " ", os.fsdecode(b"\xff")]
    for name in names:
        (anywhere.root / name).write_bytes(os.fsencode(name))
    paths = [patch.path for patch in anywhere.sync()]
    assert sorted(paths) == sorted([*names[:-2], r"\x20", r"\xff"])
    assert all(map(anywhere.workspace.exists, paths))
    assert anywhere.after("ln -s . loop; ln -s nowhere broken; printf 'a\\0' > blob") == [
        ("created", "blob", None, None),
        ("created", "broken", 1, 0),
        ("created", "loop", 1, 0),
    ]
    assert anywhere.after("git add -A . 2>&1 && git commit -qm next || :") == []
    assert [change for change, *_ in anywhere.after("rm ./?")] == ["deleted"] * 3


def test_a_commit_is_no_patch_and_hides_none(repo):
    repo.after("echo 4 >> a.py")
    assert repo.after("git add -A") == repo.after("git commit -qm next") == []
    assert repo.after(f"echo 5 >> a.py; {COMMIT}") == [("modified", "a.py", 1, 0)]
    assert repo.after("git reset -q HEAD~2") == []


def test_checkout_stash_and_merge_are_patches(repo):
    repo.after("echo 4 >> a.py; rm b.py")
    assert repo.after("git stash -q") == [("reverted", "a.py", 0, 1), ("reverted", "b.py", 9, 0)]
    repo.after(f"git checkout -qb side; git stash pop -q; {COMMIT}")
    assert repo.after("git checkout -q -") == [
        ("modified", "a.py", 0, 1),
        ("created", "b.py", 9, 0),
    ]
    repo.after(f"echo 5 >> a.py; {COMMIT}")
    assert repo.after("git merge side || :") == [
        ("modified", "a.py", 4, 0),
        ("deleted", "b.py", 0, 9),
    ]


@pytest.mark.parametrize(
    "setup",
    [
        f"git init -q; git config core.autocrlf true; {COMMIT}",
        f"git init -q; echo '* text eol=crlf' > .gitattributes; {COMMIT}",
        f"git init -q; {COMMIT}; git config core.autocrlf true",
        f"git init -q; {COMMIT}",
    ],
    ids=["autocrlf", "attributes", "committed with crlf", "plain"],
)
def test_line_end_conversion_makes_no_false_patch(tmp_path, setup):
    repo = watched_after(tmp_path, rf"sed -i 's/$/\r/' a.py; {setup}")
    assert repo.after("sed -i s/2/x/ a.py") == [("modified", "a.py", 1, 1)]
    assert repo.after(COMMIT) == []
    repo.after("sed -i s/x/2/ a.py")
    assert repo.space.touched_files["a.py"].change == "reverted"


def test_large_files_are_hashed_and_huge_ones_go_by_size_and_time(repo, monkeypatch):
    monkeypatch.setattr(contents, "LARGEST_HASHED", 3_000_000)
    assert repo.after("seq 300000 > large; seq 600000 > huge") == [
        ("created", "huge", None, None),
        ("created", "large", None, None),
    ]
    assert repo.after("echo >> huge; touch large") == [("modified", "huge", None, None)]
    assert repo.after(COMMIT) == []


def test_ignoring_a_file_or_starting_a_repository_deletes_nothing(tmp_path):
    watched = watched_after(tmp_path, "echo b.py > .gitignore")
    assert watched.after(f"git init -q; {COMMIT}") == []
    assert watched.after(f"git rm -q --cached a.py; echo a.py >> .git/info/exclude; {COMMIT}") == []


def test_a_moved_checkout_and_a_shallow_clone_carry_on(repo, tmp_path):
    repo.after("echo 4 >> a.py")
    repo.move_to(shutil.move(repo.root, tmp_path / "moved"))
    assert repo.sync() == []
    repo.shell(f"{COMMIT}; git clone -q --depth 1 file://$PWD ../clone")
    repo.move_to(tmp_path / "clone")
    assert repo.after("echo 10 >> b.py") == [("modified", "b.py", 1, 0)]


def test_another_folder_of_the_repository_starts_afresh(repo):
    repo.after("mkdir sub; seq 5 > sub/c.py; echo 4 >> a.py")
    repo.move_to(repo.root / "sub")
    assert repo.sync() == []
    assert repo.after("echo 6 >> c.py") == [("modified", "c.py", 1, 0)]


def test_the_remembered_start_is_the_baseline_only_while_the_log_has_none(repo):
    repo.space = WorkspaceLedger()
    repo.shell("echo before >> a.py")
    repo.workspace.remember_start()
    assert repo.after("echo after >> b.py") == [("modified", "b.py", 1, 0)]
    repo.shell("echo between >> a.py")
    repo.workspace.remember_start()
    assert repo.after(":") == [("modified", "a.py", 1, 0)]


def test_watches_says_whether_the_disk_would_show_a_change(repo):
    repo.shell("echo '*.log' > .gitignore; git init -q nested; ln -s .. out")
    watched = ["a.py", "new/c.py", "new/../a.py", str(repo.root / "a.py"), "out"]
    unwatched = ["../a.py", "/a.py", "x.log", ".stateplane/x", "nested/a.py", "out/a.py", "\0/a"]
    assert [path for path in watched + unwatched if repo.workspace.watches(path)] == watched


def test_nothing_is_written_to_the_repository(repo, monkeypatch):
    repo.shell("touch b.py; echo 4 >> a.py; echo new > c.py")
    listing = "find .git -type f -printf '%p %T@ %s\n' | sort"
    before = repo.shell(listing)
    # As in a git hook of another repository.
    monkeypatch.setenv("GIT_DIR", str(repo.root / "nowhere"))
    assert len(repo.sync()) == 2
    assert repo.shell(listing) == before


def test_threads_see_the_same(repo):
    repo.shell("for n in $(seq 150); do echo $n > $n.py; done")
    with ThreadPoolExecutor(4) as pool:
        scans = list(pool.map(lambda _: repo.workspace.scan(), range(8)))
    assert len(scans[0].files) == 150
    assert scans == [scans[0]] * 8


def test_a_workspace_that_cannot_be_read_is_one_error(repo, tmp_path, monkeypatch):
    with pytest.raises(StatePlaneError, match=r"cannot read the workspace .*nowhere"):
        Workspace(tmp_path / "nowhere").scan()
    monkeypatch.setattr(contents, "MOST_ENTRIES", 2)
    with pytest.raises(StatePlaneError, match="not a git repository and holds more than 2"):
        Workspace(tmp_path).scan()
    monkeypatch.setattr(contents, "TOTAL_HASHED", 10)
    with pytest.raises(StatePlaneError, match="Commit or ignore them"):
        repo.after("seq 100 > data")
    with pytest.raises(StatePlaneError, match=r"git cannot read the workspace .*index"):
        repo.after("echo junk > .git/index")
    monkeypatch.setenv("PATH", "")
    with pytest.raises(StatePlaneError, match="cannot run git"):
        repo.sync()


@pytest.mark.parametrize("seed", range(3))
def test_patches_match_a_plain_comparison_of_the_files(repo, seed):
    choose = random.Random(seed)
    steps = [
        *["printf '%s\\n' {lines} > {a}"] * 4,
        *("rm {a}", "mv {a} {b}", "cp {a} {b}", "git add {a}", "git rm -q --cached {a}", COMMIT),
        *("git stash -qu", "git stash pop -q", "git checkout -q HEAD~", "git reset -q --hard"),
    ]

    def files():
        return {path.name: path.read_bytes() for path in repo.root.glob("*.py")}

    for _ in range(30):
        before = files()
        for step in choose.choices(steps, k=2):
            a, b = choose.sample(["a.py", "b.py", "c.py"], 2)
            lines = " ".join(choose.choices("xyz", k=choose.randint(1, 12)))
            repo.shell(f"({step.format(a=a, b=b, lines=lines)}) 2>&1 || :")
        after, patches = files(), repo.sync()
        assert {path for patch in patches for path in (patch.path, patch.old_path) if path} == {
            name for name, _ in before.items() ^ after.items()
        }
        for patch in patches:
            (repo.root.parent / "old").write_bytes(before.get(patch.old_path or patch.path, b""))
            (repo.root.parent / "new").write_bytes(after.get(patch.path, b""))
            marks = [line[:1] for line in repo.shell("diff -d ../old ../new || :").splitlines()]
            assert (patch.added_lines, patch.removed_lines) == (
                marks.count(b">"),
                marks.count(b"<"),
            )
