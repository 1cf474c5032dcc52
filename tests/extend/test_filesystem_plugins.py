import io
import posixpath

import fsspec
import pytest
from fsspec.implementations.dirfs import DirFileSystem

import tensorbrook as tf
from tensorbrook import extend

gfile = tf.io.gfile


class Upload(io.BytesIO):
    def close(self):
        if not self.closed:
            self.publish(self.getvalue())
        super().close()


class Least(fsspec.AbstractFileSystem):
    """Has only the methods that the docs ask for. A folder's content is None."""

    cachable = False

    def __init__(self):
        super().__init__()
        self.items = {"": None}

    def _content(self, path):
        if path not in self.items:
            raise FileNotFoundError(path)
        return self.items[path]

    def ls(self, path, detail=True, **options):
        is_folder = self._content(path) is None
        inside = [name for name in self.items if name and posixpath.dirname(name) == path]
        return [
            {
                "name": name,
                "size": len(data or b""),
                "type": "directory" if data is None else "file",
            }
            for name in (inside if is_folder else [path])
            for data in [self.items[name]]
        ]

    def _open(self, path, mode="rb", **options):
        if mode == "rb":
            return io.BytesIO(self._content(path))
        upload = Upload()
        upload.write(self._content(path) if mode == "ab" else b"")
        upload.publish = lambda data: self.items.update({path: data})
        return upload

    def mkdir(self, path, create_parents=True, **options):
        while path:
            self.items.setdefault(path, None)
            path = posixpath.dirname(path)

    def rm_file(self, path):
        del self.items[path]

    rmdir = rm_file

    def cp_file(self, source, target, **options):
        self.items[target] = self.items[source]


@pytest.fixture(params=["folder", "memory", "least"])
def _mine(request, install, tmp_path):
    filesystem = {
        "folder": DirFileSystem(tmp_path, target_protocol="file"),
        "memory": fsspec.filesystem("memory"),
        "least": Least(),
    }[request.param]
    install(extend.register_filesystem, "mine", lambda: filesystem)
    yield
    for name in gfile.listdir("mine://"):
        gfile.rmtree(f"mine://{name}")


@pytest.mark.usefixtures("_mine")
def test_files_and_saves_go_through_a_registered_scheme():
    gfile.makedirs("mine://a/b")
    tf.io.write_file("mine://a/b/one", "1")
    with gfile.GFile("mine://a/b/one", "a") as file:
        file.write("2")
    gfile.copy("mine://a/b/one", "mine://a/two")
    gfile.rename("mine://a/b", "mine://a/c")
    walked = [("mine://a", ["c"], ["two"]), ("mine://a/c", [], ["one"])]
    assert list(gfile.walk("mine://a")) == walked
    assert gfile.glob("mine://*/t*") == ["mine://a/two"]
    assert tf.io.read_file("mine://a/c/one") == "12"
    assert gfile.stat("mine://a/two").length == 2
    with pytest.raises(tf.errors.NotFoundError):
        tf.io.read_file("mine://a/absent")

    checkpoint = tf.train.Checkpoint(value=tf.Variable(1.0))
    manager = tf.train.CheckpointManager(checkpoint, "mine://run", max_to_keep=1)
    manager.save(), manager.save()
    checkpoint.value.assign(0)
    checkpoint.restore(tf.train.latest_checkpoint("mine://run"))
    assert checkpoint.value.numpy() == 1
    assert gfile.glob("mine://run/*.index") == ["mine://run/ckpt-2.index"]
    tf.saved_model.save(checkpoint, "mine://model")
    assert tf.saved_model.load("mine://model").value.numpy() == 1


def test_an_object_store_is_never_asked_to_append(install):
    class Store(Least):
        def _open(self, path, mode="rb", **options):
            assert mode in ("rb", "wb")
            return super()._open(path, mode)

    store = Store()
    store.mkdir("bucket")
    install(extend.register_filesystem, "store", lambda: store, object_store=True)
    for text in "ab":
        with gfile.GFile("store://bucket/log", "a") as file:
            file.write(text)
    assert store.items["bucket/log"] == b"ab"
