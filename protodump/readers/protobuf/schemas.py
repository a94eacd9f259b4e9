"""Build message classes at run time, for the few schemas that no package ships."""

from collections.abc import Mapping
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_FieldProto = descriptor_pb2.FieldDescriptorProto


def build(
    package: str,
    messages: Mapping[str, str],
    enums: Mapping[str, Mapping[str, int]] | None = None,
    imports: tuple[Any, ...] = (),
) -> dict[str, Any]:
    """Each message is `NUMBER NAME TYPE; ...` in proto3. `TYPE[]` is repeated, and `TYPE|` is in a oneof."""
    file = descriptor_pb2.FileDescriptorProto(name=f"protodump/{package}.proto", package=package, syntax="proto3")
    file.dependency.extend(each.DESCRIPTOR.name for each in imports)
    for name, values in (enums or {}).items():
        enum = file.enum_type.add(name=name)
        if len(set(values.values())) < len(values):
            enum.options.allow_alias = True
        for label, number in values.items():
            enum.value.add(name=label, number=number)
    for name, fields in messages.items():
        message = file.message_type.add(name=name)
        for declaration in fields.split(";"):
            _add_field(message, declaration, package, enums or {})
    # Imported messages live in the default pool. Any other schema keeps out of it, and of its owner's way.
    pool = descriptor_pool.Default() if imports else descriptor_pool.DescriptorPool()
    built = pool.AddSerializedFile(file.SerializeToString())
    return {name: message_factory.GetMessageClass(built.message_types_by_name[name]) for name in messages}


def _add_field(message: Any, declaration: str, package: str, enums: Mapping[str, Any]) -> None:
    number, name, kind = declaration.split()
    label = _FieldProto.LABEL_REPEATED if kind.endswith("[]") else _FieldProto.LABEL_OPTIONAL
    field = message.field.add(name=name, number=int(number), label=label)
    if kind.endswith("|"):
        if not message.oneof_decl:
            message.oneof_decl.add(name="value")
        field.oneof_index = 0
    kind = kind.rstrip("[]|")
    if kind.islower():
        field.type = getattr(_FieldProto, f"TYPE_{kind.upper()}")
    else:
        field.type = _FieldProto.TYPE_ENUM if kind in enums else _FieldProto.TYPE_MESSAGE
        field.type_name = f".{kind}" if "." in kind else f".{package}.{kind}"
