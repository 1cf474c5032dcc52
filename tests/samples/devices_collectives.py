from tests.conformance import integers, normal, sample

KEYS = {"group_size": 1, "group_key": 701, "instance_key": 1}

SAMPLES = [
    sample(
        "raw_ops.CollectiveReduce",
        input=normal(2, 3),
        **KEYS,
        merge_op="Add",
        final_op="Div",
        subdiv_offsets=[0],
    ).options(gradient=False),
    sample(
        "raw_ops.CollectiveReduceV2",
        input=integers(3),
        **KEYS | {"group_key": 702, "instance_key": 2},
        ordering_token=[],
        merge_op="Max",
        final_op="Id",
    ),
]
