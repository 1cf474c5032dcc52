"""tf.io.gfile on the local disk, beside TensorFlow's."""

import os
from pathlib import Path

import pytest

import tensorbrook

FILES = ["a.txt", ".hidden", "b[1].txt", "é.txt", "sub/c.txt", "sub/deep/d.bin"]


def write(file, *pieces):
    for piece in pieces:
        file.write(piece)
    position = file.tell()
    file.close()
    return position, file.closed


CALLS = {
    **{
        f"glob {pattern}": lambda g, pattern=pattern: sorted(g.glob(pattern))
        for pattern in [
            *["*", "*.txt", "./*.txt", "*/*", "sub/*/d.???", "**/*.bin", "sub", "none/*"],
            *["[ab].txt", "[^a].txt", "[!a]*", r"b\[1\].txt", "a.txt/*"],
        ]
    },
    "glob several": lambda g: g.glob(["a.*", "sub/c*", "a.txt"]),
    "kinds of path": lambda g: [g.exists(path) for path in (b"a.txt", Path("sub"), "a.txt/x")],
    "join": lambda g: [g.join("a", "b"), g.join("gs://b", "c", "d"), g.join(Path("a"), "/b")],
    "listdir": lambda g: sorted(g.listdir("sub")),
    "listdir of a file": lambda g: g.listdir("a.txt"),
    "walk upwards": lambda g: [folder for folder, *_ in g.walk("sub", topdown=False)],
    "mkdir again": lambda g: g.mkdir("sub"),
    "mkdir without parent": lambda g: g.mkdir("x/y"),
    "makedirs": lambda g: g.makedirs("x/y/z"),
    "makedirs of nothing": lambda g: g.makedirs(""),
    "makedirs under a file": lambda g: g.makedirs("a.txt/x/y"),
    "remove a folder": lambda g: g.remove("sub"),
    "rmtree": lambda g: g.rmtree("sub"),
    "rmtree of a file": lambda g: g.rmtree("a.txt"),
    "copy": lambda g: g.copy("a.txt", "sub/c.txt", overwrite=True),
    "copy into nowhere": lambda g: g.copy("a.txt", "none/a.txt"),
    "copy nothing": lambda g: g.copy("none", "other"),
    "rename onto a file": lambda g: g.rename("a.txt", "sub/c.txt"),
    "rename onto a full folder": lambda g: g.rename("sub/deep", "sub", overwrite=True),
    "rename a folder": lambda g: g.rename("sub", "other"),
    "open lazily": lambda g: (g.GFile("none").name, g.GFile("new", "wb").mode, g.GFile("x").closed),
    "wrong mode": lambda g: g.GFile("a.txt", "x"),
    "read nothing": lambda g: g.GFile("none").read(),
    "read a folder": lambda g: g.GFile("sub").read(),
    "read a writer": lambda g: g.GFile("a.txt", "w").read(),
    "write a reader": lambda g: g.GFile("a.txt").write("x"),
    "write": lambda g: write(g.GFile("a.txt", "w"), "é", b"\xff"),
    "append": lambda g: write(g.GFile("a.txt", "a"), "more"),
    "write into nowhere": lambda g: write(g.GFile("none/a", "w"), "x"),
    "lines": lambda g: [g.GFile("a.txt", mode).readlines() for mode in ("r", "rb", "r+")],
    "read": lambda g: [g.GFile("a.txt").read(n) for n in (-1, 0, 3, 99)],
    "size": lambda g: g.GFile("a.txt").size(),
    "wrong whence": lambda g: g.GFile("a.txt").seek(0, 3),
    "fileno": lambda g: g.GFile("a.txt").fileno(),
}


def outcome(tf, call, folder, monkeypatch):
    for name in FILES:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(f"{name}\r\n\nend".encode())
    monkeypatch.chdir(folder)
    try:
        result = call(tf.io.gfile)
    except Exception as error:
        result = type(error).__name__
    return result, {path: path.is_dir() or path.read_bytes() for path in Path().rglob("*")}


@pytest.mark.parametrize("name", CALLS)
def test_as_in_tensorflow(name, real_tf, tmp_path, monkeypatch):
    ours = outcome(tensorbrook, CALLS[name], tmp_path / "ours", monkeypatch)
    assert ours == outcome(real_tf, CALLS[name], tmp_path / "theirs", monkeypatch)


def test_rmtree_leaves_what_a_link_points_to(tmp_path):
    tensorbrook.io.write_file(tmp_path / "kept/file", "text")
    (tmp_path / "gone").mkdir()
    os.symlink(tmp_path / "kept", tmp_path / "gone/link")
    tensorbrook.io.gfile.rmtree(tmp_path / "gone")
    assert os.listdir(tmp_path) == ["kept"] and os.listdir(tmp_path / "kept") == ["file"]


def test_a_function_reads_what_it_has_written(tmp_path, jit):
    tf, path = tensorbrook, str(tmp_path / "file")

    @tf.function
    def replace(text):
        before = tf.io.read_file(path)
        tf.io.write_file(path, text)
        return before + tf.io.read_file(path)

    tf.io.write_file(path, "a")
    assert [replace(tf.constant(text)).numpy() for text in "bc"] == [b"ab", b"bc"]
    assert tf.io.match_filenames_once(f"{tmp_path}/*").numpy().tolist() == [path.encode()]
