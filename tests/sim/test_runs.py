from iccoder_agent.sim import runs


def finished_run(workspace, size=0):
    with runs.run_folder(workspace) as folder:
        (folder / "output.log").write_bytes(bytes(size))
    return folder


def test_old_runs_go_but_never_one_in_use(project, monkeypatch):
    monkeypatch.setattr(runs, "KEPT_RUNS", 3)
    workspace = project.workspace()
    with runs.run_folder(workspace) as in_use:
        finished = [finished_run(workspace) for _ in range(8)]
        assert in_use.is_dir() and finished[-1].is_dir()
        assert sum(folder.exists() for folder in finished) <= 4


def test_large_runs_go_sooner(project, monkeypatch):
    monkeypatch.setattr(runs, "KEPT_BYTES", 1000)
    finished = [finished_run(project.workspace(), 600) for _ in range(6)]
    assert sum(folder.exists() for folder in finished) <= 3


def test_a_check_leaves_nothing_and_needs_no_state_folder(project, tmp_path):
    with runs.run_folder(project.workspace(), keep=False) as folder:
        assert folder.is_relative_to(project.root)
    assert not folder.exists()
    (project.root / ".iccoder").rename(tmp_path / "elsewhere")
    (project.root / ".iccoder").symlink_to(tmp_path / "elsewhere")
    with runs.run_folder(project.workspace(), keep=False) as folder:
        assert folder.is_dir() and not folder.is_relative_to(tmp_path)
    assert not folder.exists()
