"""Plant known edits in ONNX and TensorFlow graphs, and record what a perfect report would say of them."""

import numpy as np
from onnx import AttributeProto, helper, numpy_helper

from benchmarks.scrambling import copy_of, onnx_graphs, scramble_onnx, scramble_tf, tf_interface, tf_source

KINDS = ("attribute", "weight", "swap", "insert", "remove", "replace")
_UNARY = ("Relu", "Identity", "Neg", "Tanh", "Sigmoid", "Abs")
_BINARY = ("Add", "Mul", "Sub", "Maximum")


class Planter:
    """The format's part is in the subclasses: `nodes`, `op`, `data_inputs`, `producer` and a few edits."""

    def __init__(self, message, rng):
        self.message, self.rng = message, rng
        self.facts, self._touched, self._added = set(), set(), 0

    def plant(self, count):
        for _ in range(count):
            kind = self.rng.choice(KINDS)
            for attempt in range(2000):
                kind = kind if attempt % 400 else self.rng.choice(KINDS)
                holder, node = self.rng.choice(self.nodes())
                if node.name not in self._touched and getattr(self, kind)(holder, node):
                    self._touched.add(node.name)
                    break
            else:
                raise ValueError("no edit applies")
        return self.facts

    def _say(self, *facts):
        self.facts.update(facts)
        return True

    def users(self, value):
        return [
            (user, slot) for _, user in self.nodes() for slot, name in enumerate(user.input) if self.is_use(name, value)
        ]

    def swap(self, holder, node):
        inputs = self.data_inputs(node)
        if len(inputs) < 2 or not all(inputs[:2]) or self.meaning(inputs[0]) == self.meaning(inputs[1]):
            return False
        sources = [self.producer(name) for name in inputs[:2]]
        if any(source is not None and source.name in self._touched for source in sources):
            return False
        # An edit to an operand would make the swap part of that edit.
        self._touched.update(source.name for source in sources if source is not None)
        node.input[0], node.input[1] = inputs[1], inputs[0]
        return self._say(("rewired", node.name))

    def insert(self, holder, node):
        slots = [slot for slot, name in enumerate(self.data_inputs(node)) if name and not self.is_constant(name)]
        if not slots:
            return False
        slot = self.rng.choice(slots)
        source = self.producer(node.input[slot])
        # Next to a node of its own op, nobody could say which of the two is new.
        beside = {self.op(node), self.op(source) if source is not None else ""}
        self._added += 1
        name = f"planted{self._added}"
        self.add_node(holder, self.rng.choice([op for op in _UNARY if op not in beside]), name, node.input[slot])
        node.input[slot] = name
        self._touched.add(name)
        return self._say(("added", name))

    def remove(self, holder, node):
        inputs, output = self.data_inputs(node), self.sole_output(node)
        if not inputs or not inputs[0] or self.is_constant(inputs[0]) or output is None:
            return False
        users, source = self.users(output), self.producer(inputs[0])
        beside = [user for user, _ in users] + ([source] if source is not None else [])
        if not users or any(self.op(each) == self.op(node) or each.name in self._touched for each in beside):
            return False
        if not self.can_lose(node):
            return False
        for user, slot in users:
            user.input[slot] = inputs[0]
        self._touched.update(each.name for each in beside)
        name = node.name
        del holder.node[[each.name for each in holder.node].index(name)]
        return self._say(("removed", name))

    def replace(self, holder, node):
        if not self.can_replace(node):
            return False
        choices = _UNARY if len(self.data_inputs(node)) == 1 else _BINARY
        self.set_op(node, self.rng.choice([op for op in choices if op != self.op(node)]))
        return self._say(("removed", node.name), ("added", node.name))

    def meaning(self, value):
        """Equal for two values that are computed alike. Swapping those is no edit."""
        known, pending = {}, [value]
        while pending:
            name = pending[-1]
            node = self.producer(name)
            inputs = [] if node is None else self.data_inputs(node)
            waiting = [each for each in inputs if each not in known and each not in pending]
            if waiting:
                pending.append(waiting[0])
            else:
                known[pending.pop()] = hash((self.content(name, node), *(known.get(each) for each in inputs)))
        return known[value]


class OnnxPlanter(Planter):
    @staticmethod
    def prepare(model):
        """Unique names, so that facts can name things."""
        model = copy_of(model)
        for number, node in enumerate(node for graph in onnx_graphs(model.graph) for node in graph.node):
            node.name = f"node{number}"
        return model

    def __init__(self, message, rng):
        super().__init__(message, rng)
        self._graphs = list(onnx_graphs(message.graph))
        self._producers = {name: node for graph in self._graphs for node in graph.node for name in node.output}
        self._stored = {tensor.name: tensor for graph in self._graphs for tensor in graph.initializer}
        for name, node in self._producers.items():
            if node.op_type == "Constant" and node.attribute[0].HasField("t"):
                self._stored[name] = node.attribute[0].t
        self._results = {value.name for graph in self._graphs for value in graph.output}

    def scrambled(self):
        return scramble_onnx(self.message, self.rng)

    def nodes(self):
        return [(graph, node) for graph in self._graphs for node in graph.node if node.op_type != "Constant"]

    def op(self, node):
        return node.op_type

    def set_op(self, node, op):
        node.op_type = op.replace("Maximum", "Max")
        del node.attribute[:]

    def data_inputs(self, node):
        return list(node.input)

    def is_use(self, name, value):
        return name == value

    def producer(self, value):
        return self._producers.get(value)

    def is_constant(self, value):
        return value in self._stored or (value in self._producers and self._producers[value].op_type == "Constant")

    def content(self, name, node):
        if name in self._stored:
            tensor = copy_of(self._stored[name])
            tensor.ClearField("name")
            return tensor.SerializeToString()
        return name if node is None else (node.op_type, list(node.output).index(name), str(node.attribute))

    def sole_output(self, node):
        return node.output[0] if len(node.output) == 1 and node.output[0] not in self._results else None

    def can_replace(self, node):
        return bool(node.input) and not any(each.HasField("g") for each in node.attribute) and node.op_type != "Max"

    def can_lose(self, node):
        return self.can_replace(node)

    def add_node(self, holder, op, name, source):
        holder.node.append(helper.make_node(op, [source], [name], name=name))
        self._producers[name] = holder.node[-1]

    def attribute(self, holder, node):
        kinds = (AttributeProto.INT, AttributeProto.FLOAT, AttributeProto.INTS)
        choices = [each for each in node.attribute if each.type in kinds and (each.type != kinds[2] or each.ints)]
        if not choices:
            return False
        chosen = self.rng.choice(choices)
        if chosen.type == AttributeProto.INTS:
            chosen.ints[0] += 1
        elif chosen.type == AttributeProto.INT:
            chosen.i += 1
        else:
            chosen.f = chosen.f * 2 + 0.5
        return self._say(("attribute", node.name, chosen.name))

    def weight(self, holder, node):
        names = [name for name in node.input if name in self._stored and name not in self._touched]
        name = self.rng.choice(names) if names else None
        tensor = self._stored.get(name)
        if tensor is None or not (tensor.raw_data or tensor.float_data or tensor.int64_data):
            return False
        values = numpy_helper.to_array(tensor).copy()
        at = self.rng.randrange(values.size)
        values.flat[at] = 1 if values.flat[at] == 0 else 0
        tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
        self._touched.update({name, *(user.name for user, _ in self.users(name))})
        if name in self._producers:
            self._touched.add(self._producers[name].name)
        return self._say(("tensor", name))


class TfPlanter(Planter):
    """Edits stay off the interface, which in a GraphDef is whatever nothing reads."""

    @staticmethod
    def prepare(graph):
        return graph

    def __init__(self, message, rng):
        super().__init__(message, rng)
        self._producers = {node.name: node for node in message.node}
        self._interface = tf_interface(message)

    def scrambled(self):
        return scramble_tf(self.message, self.rng, self._interface)

    def nodes(self):
        return [(self.message, node) for node in self.message.node if node.op != "Const"]

    def op(self, node):
        return node.op

    def set_op(self, node, op):
        node.op = op

    def data_inputs(self, node):
        return [name for name in node.input if not name.startswith("^")]

    def is_use(self, name, value):
        return name in (value, f"{value}:0")

    def producer(self, value):
        return self._producers.get(tf_source(value))

    def is_constant(self, value):
        return self.producer(value) is not None and self.producer(value).op == "Const"

    def content(self, name, node):
        if node is None or node.op.startswith("Placeholder"):
            return name
        return (node.op, name.partition(":")[2] or "0", str(sorted((key, str(node.attr[key])) for key in node.attr)))

    def sole_output(self, node):
        mentions = [name for each in self.message.node for name in each.input if tf_source(name) == node.name]
        return node.name if all(self.is_use(name, node.name) for name in mentions) else None

    def can_replace(self, node):
        return bool(self.data_inputs(node)) and not node.op.startswith("Placeholder")

    def can_lose(self, node):
        others = [name for each in self.message.node if each.name != node.name for name in each.input]
        still_read = {tf_source(name) for name in (*others, node.input[0])}
        return self.can_replace(node) and all(tf_source(n) in still_read or self.is_constant(n) for n in node.input)

    def add_node(self, holder, op, name, source):
        self._producers[name] = holder.node.add(name=name, op=op, input=[source])

    def attribute(self, holder, node):
        keys = [
            key for key in sorted(node.attr) if node.attr[key].WhichOneof("value") in ("i", "b", "f") and key[0] != "_"
        ]
        if not keys:
            return False
        key = self.rng.choice(keys)
        field = node.attr[key].WhichOneof("value")
        value = getattr(node.attr[key], field)
        setattr(node.attr[key], field, not value if field == "b" else value + 1)
        return self._say(("attribute", node.name, key))

    def weight(self, holder, node):
        names = [tf_source(name) for name in self.data_inputs(node) if self.is_constant(name)]
        name = self.rng.choice(names) if names else None
        if name is None or name in self._touched:
            return False
        tensor = self._producers[name].attr["value"].tensor
        if tensor.tensor_content and tensor.dtype != 7:
            content = np.frombuffer(tensor.tensor_content, np.uint8).copy()
            content[self.rng.randrange(len(content) // 4) * 4 if len(content) > 3 else 0] ^= 1
            tensor.tensor_content = content.tobytes()
        elif values := tensor.float_val or tensor.int_val or tensor.int64_val:
            values[0] = 1 if values[0] == 0 else 0
        else:
            return False
        self._touched.update({name, *(user.name for user, _ in self.users(name))})
        return self._say(("tensor", name))


def reported_facts(report, names):
    """The same facts, from a JSON report. `names` gives the scrambled name of each original one."""
    original = {new: old.removeprefix("node ") for old, new in names.items()}
    facts = set()
    for group in report["groups"]:
        changes = [report["changes"][at] for at in group["changes"]]
        is_rewrite = any(each["subject"] == "node" and each["kind"] in ("added", "removed") for each in changes)
        for change in changes:
            kind, subject = change["kind"], change["subject"]
            name = change["old"]["name"] if change["old"] else original.get(change["new"]["name"])
            if change["category"] in ("name", "metadata") or (
                is_rewrite and (kind == "rewired" or subject == "tensor")
            ):
                continue
            if subject == "node" and kind in ("added", "removed", "rewired"):
                facts.add((kind, name))
            elif subject == "tensor" and kind == "changed":
                facts.add(("tensor", name))
            elif change["category"] == "attribute":
                facts.add(("attribute", name, change["field"]))
            else:
                facts.add((change["category"], kind, subject, name))
    return facts
