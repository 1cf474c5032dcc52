from benchmarks import checkpoint


def test_the_benchmark_saves_syncs_and_restores(tmp_path, monkeypatch):
    monkeypatch.setattr("os.sync", lambda: None)
    figures = checkpoint.measure("tensorbrook", megabytes=1, count=3, folder=tmp_path)
    assert all(figures[name] > 0 for name in ("save", "rewrite", "sync", "restore"))
    assert (tmp_path / "weights.data-00000-of-00001").stat().st_size > 999_000
