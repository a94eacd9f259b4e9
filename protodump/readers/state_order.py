"""Nodes that read and write a model's state run in the order of their file, which no edge records."""

from protodump.model.graph import Node

# In place of a state's name, for a node that may touch any, as a loop does.
ANY_STATE = ""


def keep_in_order(touches: list[tuple[Node, str]]) -> None:
    """Make each node wait for the one that last touched its state. `touches` is in the order in which they run."""
    if all(state == ANY_STATE for _, state in touches):
        return
    last: dict[str, Node] = {}
    for node, state in touches:
        if state == ANY_STATE:
            earlier, last = list(last.values()), {}
        else:
            earlier = [last[each] for each in (state, ANY_STATE) if each in last][:1]
        node.controls = [_name_to_wait_for(each) for each in earlier]
        last[state] = node


def _name_to_wait_for(node: Node) -> str:
    """One that only writes has no output to be known by."""
    if node.outputs and node.outputs[0]:
        return node.outputs[0]
    node.aliases[f"^{node.name}"] = 0
    return f"^{node.name}"
