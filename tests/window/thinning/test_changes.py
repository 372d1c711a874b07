"""Changed code is dropped or marked, and never shown as current."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stateplane import StatePlaneContextPolicy, StatePlaneSession
from tests.chat import Chat
from tests.window.thinning.moves import (
    CART,
    KEPT,
    NEW,
    OLD,
    after_a_cut,
    edit,
    read,
    result_of,
    shell,
)

# It keeps whatever mentions a name, so the tests do not hang on what the shipped weights like.
_NAMES = {"bias": -3.0, "names": 8.0}
GENEROUS = {
    "version": 1,
    "weights": {},
    "passages": {"needed": dict.fromkeys(("read", "found", "ran", "told", "wrote"), _NAMES)},
}


@pytest.fixture
def chat(open_session):
    return Chat(open_session(history_tokens=2000, selector=GENEROUS))


def test_code_that_has_not_changed_has_no_mark(chat):
    chat.step(read("shop/cart.py", CART))
    chat.step(edit("other/cart.py", OLD, NEW))
    chat.step(edit("shop/cart.py", OLD, NEW, "Error: old_string not found in file"))
    assert result_of(after_a_cut(chat), 0) == CART


def test_an_edit_takes_out_what_it_replaced_and_no_more(chat):
    chat.step(read("cart.py", CART))
    chat.step(edit("cart.py", OLD, NEW))
    shown = result_of(after_a_cut(chat), 0)
    assert shown.startswith("[stateplane: cart.py changed since; recall out-")
    assert "def order_total():\n[… since replaced]\n" in shown
    assert KEPT in shown and OLD not in shown


@pytest.mark.parametrize(
    "change",
    [
        shell("sed -i 's/quantity_ordered/n/' shop/cart.py"),
        shell("rm -r shop"),
        shell("mv other.py shop/cart.py"),
        shell("sed -i s/a/b/ shop/*.py"),
        shell("python -c \"open('shop/cart.py', 'w').write('')\""),
        ("write_file", {"path": "/repo/shop/cart.py", "content": "pass"}, "Wrote it."),
        ("exec", {"input": 'run("*** Begin Patch\\n*** Update File: shop/cart.py\\n")'}, "{}"),
    ],
    ids=lambda change: str(change[1])[:40],
)
def test_any_other_change_marks_the_file(chat, change):
    chat.step(read("shop/cart.py", CART))
    chat.step(change)
    assert "cart.py changed since" in result_of(after_a_cut(chat), 0)


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("cd shop && grep -rn return .", f"./cart.py:2:{OLD}\n./cart.py:6:{KEPT}"),
        ("cd shop && cat cart.py tax.py", CART),
        ("grep -C9 return shop/cart.py", CART),
        ("cat shop/*.py", CART),
        ("grep -rh -C9 return shop", CART),
        ("find shop -type f | xargs cat", CART),
        ("git show HEAD", f"commit 1a2b\n+{OLD}\n+{KEPT}"),
    ],
)
def test_a_line_is_marked_however_it_was_seen(chat, command, output):
    chat.shell(command, output)
    assert result_of(after_a_cut(chat), 0) == output
    chat.shell("sed -i s/quantity_ordered/n/ shop/cart.py")
    assert "changed since" in result_of(after_a_cut(chat), 0)


def test_a_change_that_no_call_made_marks_the_file(chat):
    chat.step(read("cart.py", CART))
    chat.send()
    chat.session.record_file_patch("cart.py")
    assert "cart.py changed since" in result_of(after_a_cut(chat), 0)


def test_an_edit_is_not_outdated_by_itself_but_by_moving_the_tree(chat):
    chat.step(("write_file", {"path": "cart.py", "content": CART * 4}, "Wrote it."))
    assert result_of(after_a_cut(chat), 0) == "Wrote it."
    chat.shell("git switch other-branch")
    assert "cart.py changed again since" in result_of(after_a_cut(chat), 0)


def test_an_old_result_points_to_the_newer_one(chat):
    chat.shell("make", f"cannot build:\n{CART}\nExit code: 2")
    chat.shell("make", "built")
    marker = result_of(after_a_cut(chat), 0).splitlines()[0]
    newer = marker.partition("a newer result is ")[2].partition(";")[0]
    assert "exit 2" in marker and "built" in chat.session.recall(newer)


def test_a_recalled_output_is_no_new_evidence(chat):
    chat.step(("stateplane_recall", {"query": "out-2"}, CART))
    assert "may be outdated" in result_of(after_a_cut(chat), 0)


def test_a_mark_outlives_the_step_that_caused_it(chat):
    chat.step(read("cart.py", CART))
    chat.shell("python -c \"open('cart.py', 'w').write('')\"")
    chat.busy(170, lines=5)
    assert "cart.py changed since" in result_of(after_a_cut(chat), 0)


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(["read", "edit", "write", "busy"]), st.integers(0, 7))))
def test_a_view_with_no_mark_is_the_file_as_it_is_now(tmp_path_factory, moves):
    def line(place, version):
        return f"setting_{place} = compute_setting({place}, version={version})"

    store = tmp_path_factory.mktemp("changes") / "state.db"
    policy = StatePlaneContextPolicy(history_tokens=1500, selector=GENEROUS)
    with StatePlaneSession.local(store, workspace=None, policy=policy) as session:
        chat, lines, views = Chat(session), [line(place, 0) for place in range(8)], []
        for version, (move, place) in enumerate([("read", 0), *moves[:12]], 1):
            old = lines[place]
            if move in ("edit", "write"):
                lines[place] = line(place, version)
            if move == "edit":
                chat.step(edit("app.py", old, lines[place]))
            elif move == "write":
                chat.step(("write_file", {"path": "app.py", "content": "\n".join(lines)}, "Done."))
            elif move == "read":
                views.append(chat.calls)
                chat.step(read("app.py", "\n".join(lines)))
            else:
                chat.busy(1)
        request = after_a_cut(chat)
        shown = [text for call in views if "setting_" in (text := result_of(request, call))]
        assert shown
        assert all(text == "\n".join(lines) or "app.py changed since" in text for text in shown)
