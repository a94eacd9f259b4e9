"""A variable's node pairs with that of its namesake, though another's removal has moved it up in the saver."""

import numpy as np
import pytest
from tensorboard.compat.proto.meta_graph_pb2 import MetaGraphDef

import protodump
from protodump.readers.tensorflow.schema import messages
from tests.support.hostile import table_block, table_of

OLD = {"a": 0.5, "a2": 0.5, "b": 2.0, "c": 3.0, "c2": 3.0}


def saved(prefix, variables):
    meta, entries = MetaGraphDef(), [(b"", b"\x08\x01")]
    add = meta.graph_def.node.add
    add(name="x", op="Placeholder")
    add(name="save/Restore", op="RestoreV2")
    add(name="save/Save", op="SaveV2", input=list(variables))
    add(name="save/all", op="NoOp", input=[f"^save/Assign_{at}" for at in range(len(variables))])
    for at, name in enumerate(variables):
        add(name=name, op="VariableV2")
        add(name=f"{name}/read", op="Identity", input=[name])
        add(name=f"save/Assign_{at}", op="Assign", input=[name, f"save/Restore:{at}"])
        entry = messages()["BundleEntry"](dtype=1, offset=4 * at, size=4)
        entries.append((name.encode(), entry.SerializeToString()))
    add(name="y", op="Mul", input=["x", "a/read"])
    prefix.with_suffix(".index").write_bytes(table_of(table_block(entries)))
    prefix.with_suffix(".data-00000-of-00001").write_bytes(np.float32(list(variables.values())).tobytes())
    prefix.with_suffix(".meta").write_bytes(meta.SerializeToString())
    return prefix.with_suffix(".meta")


@pytest.mark.parametrize("new", [{"a": 0.5, "b": 2.0, "c": 3.0}, {"a": 0.6, "b": 2.1, "c": 3.1}], ids=["kept", "tuned"])
def test_variables_pair_with_their_namesakes(new, tmp_path):
    result = protodump.diff(saved(tmp_path / "old", OLD), saved(tmp_path / "new", new))
    changes = [change for change in result.changes if change.subject == "node"]
    removed = {change.old["name"] for change in changes if change.kind == "removed"}
    assert {name for name in removed if not name.startswith("save/")} == {"a2", "a2/read", "c2", "c2/read"}
    assert all(change.new["name"].startswith("save/") for change in changes if change.kind != "removed")
    assert "from a constant" not in str(result)
