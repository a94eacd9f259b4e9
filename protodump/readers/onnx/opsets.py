"""Which version of a domain's ops a graph uses."""

from protodump.model.graph import Function, Model


def canonical(domain: str) -> str:
    return "" if domain == "ai.onnx" else domain


def imports(model: Model, function: Function | None = None, standard: int | None = None) -> dict[str, int]:
    """Of a domain that is imported twice, runtimes take the last. `standard` replaces the standard ops' version."""
    # Before IR 3 there was only the first opset.
    implied = [("", 1)] if 0 < model.versions.get("IR version", 0) < 3 else []
    listed = [*implied, *model.opsets, *(function.opsets if function else ())]
    found = {canonical(domain): version for domain, version in listed}
    return found | {"": standard} if standard and "" in found else found


def standard_versions(model: Model) -> set[int]:
    return {version for each in (None, *model.functions) if (version := imports(model, each).get("")) is not None}
