import collections
import copy
import pickle

import numpy as np
import pytest

import tensorbrook as tf
from tensorbrook._src.state import trackable
from tests.state.comparing import assert_same_error, assert_same_result, collector, each

PROGRAMS, program = collector()
Pair = collections.namedtuple("Pair", "a b")


def crowded(tf):
    def variable(name, **options):
        return tf.Variable(1.0, name=name, **options)

    module, child = tf.Module(), tf.Module("child")
    child.w, child.parent = variable("child_w"), module
    module.a_child = child
    module.z = module.alias = variable("z", trainable=False)
    module.items = [variable("l0"), [variable("l1"), tf.Module("deep")]]
    module.table = {"b": variable("b"), "a": variable("a")}
    module.ordered = collections.OrderedDict(y=variable("y"), x=variable("x"))
    module.pair = Pair([variable("p")], 2)
    module.numbers = (1, 2)
    return module


@program
def order(tf):
    module = crowded(tf)
    groups = "variables", "trainable_variables", "non_trainable_variables", "submodules"
    return [[each.name for each in getattr(module, group)] for group in groups]


@program
def paths(tf):
    found = crowded(tf)._flatten(predicate=lambda x: isinstance(x, tf.Variable), with_path=True)
    return [(path, variable.name) for path, variable in found]


@program
def children(tf):
    found = crowded(tf)._trackable_children()
    return {name: list(child._trackable_children()) for name, child in found.items()}


@program
def scopes(tf):
    class HTTPNet2D(tf.Module):
        @tf.Module.with_name_scope
        def __call__(self):
            return tf.Variable(1.0, name="w").name, tf.Module("inner").name_scope.name

    with tf.name_scope("outer"):
        net = HTTPNet2D()
    return net.name, net()


@program
def containers_keep_their_aliases(tf):
    module = tf.Module()
    module.items, module.table = items, table = [], {}
    items.append(tf.Variable(1))
    table["a"] = tf.Variable(2)
    module.items.append(3)
    return module.variables, len(items), list(module.table)


@program
def containers_act_as_lists_and_dicts(tf):
    module = tf.Module()
    module.items, module.table, module.pair = [1, 2], {"a": 1}, Pair([1], 2)
    module.items += [3]
    tf.nest.assert_same_structure([module.items, module.table], [[0, 0, 0], {"a": 0}])
    return (
        [isinstance(module.items, list), isinstance(module.table, dict), module.pair.b],
        [module.items == [1, 2, 3], module.items != [1], module.table == {"a": 1}],
        [module.items[1:], [0] + module.items, list(reversed(module.items))],  # noqa: RUF005
        [{**module.table}, repr(module.items), repr(module.table), module.table.get("b")],
        [tf.constant(module.items), tf.zeros(module.items).shape, np.array(module.items)],
        tf.nest.flatten(tf.nest.map_structure(str, [module.items, module.table, module.pair])),
        tf.function(lambda items, table: items[0] + table["a"])(module.items, module.table),
    )


@each(PROGRAMS)
def test_same_results(program, real_tf):
    assert_same_result(program, real_tf)


def test_a_name_must_be_an_identifier(real_tf):
    assert_same_error(lambda tf: tf.Module("a b"), real_tf)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_has_its_own_variables(clone):
    module = crowded(tf)
    other = clone(module)
    for variable in module.variables:
        variable.assign(5.0)
    assert [v.name for v in other.variables] == [v.name for v in module.variables]
    assert {float(v) for v in other.variables} == {1.0}
    assert other.a_child.parent is other
    assert other._lookup_dependency("items") is other.items


def test_only_tracked_assignments_make_children():
    class Holder(trackable.AutoTrackable):
        @trackable.no_automatic_dependency_tracking
        def hide(self):
            self.hidden = [tf.Variable(1)]

    holder = Holder()
    holder.hide()
    holder.marked = trackable.NoDependency([])
    holder.kept = holder.deleted = holder.replaced = tf.Variable(1)
    del holder.deleted
    holder.replaced = None
    assert list(holder._trackable_children()) == ["kept"]
    assert type(holder.hidden) is type(holder.marked) is list
    with pytest.raises(ValueError, match="overwrite"):
        holder._track_trackable(tf.Variable(2), "kept")
