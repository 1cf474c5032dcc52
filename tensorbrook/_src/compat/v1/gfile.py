"""TensorFlow 1's spellings of tf.io.gfile."""

from __future__ import annotations

from tensorbrook._src.compat.v1.respelling import respelled
from tensorbrook._src.formats import gfile

Copy = respelled(gfile.copy, "oldpath, newpath, overwrite=False", oldpath="src", newpath="dst")
DeleteRecursively = respelled(gfile.rmtree, "dirname", dirname="path")
Exists = respelled(gfile.exists, "filename", filename="path")
Glob = respelled(gfile.glob, "filename", filename="pattern")
IsDirectory = respelled(gfile.isdir, "dirname", dirname="path")
ListDirectory = respelled(gfile.listdir, "dirname", dirname="path")
MakeDirs = respelled(gfile.makedirs, "dirname", dirname="path")
MkDir = respelled(gfile.mkdir, "dirname", dirname="path")
Remove = respelled(gfile.remove, "filename", filename="path")
Rename = respelled(gfile.rename, "oldname, newname, overwrite=False", oldname="src", newname="dst")
Stat = respelled(gfile.stat, "filename", filename="path")
Walk = respelled(gfile.walk, "top, in_order=True", in_order="topdown")
