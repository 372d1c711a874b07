from stateplane_core.base.locations import default_store, repository_root


def test_in_a_repository_the_store_is_at_its_root(tmp_path):
    (tmp_path / "sub" / ".stateplane").mkdir(parents=True)
    (tmp_path / "sub" / ".stateplane" / "state.db").touch()
    (tmp_path / ".git").write_text("gitdir: elsewhere")
    assert repository_root(tmp_path / "sub") == tmp_path
    assert default_store(tmp_path / "sub") == tmp_path / ".stateplane" / "state.db"


def test_outside_a_repository_the_nearest_store_is_found(tmp_path):
    start = tmp_path / "a" / "b"
    start.mkdir(parents=True)
    assert repository_root(start) is None
    assert default_store(start) == start / ".stateplane" / "state.db"
    (tmp_path / ".stateplane").mkdir()
    (tmp_path / ".stateplane" / "state.db").touch()
    assert default_store(start) == tmp_path / ".stateplane" / "state.db"
