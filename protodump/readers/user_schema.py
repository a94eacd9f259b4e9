"""Any protobuf message, given its schema. It is read as a model that is all remainder."""

import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from protodump.base.errors import Malformed, ProtodumpError
from protodump.base.spelling import suggestion
from protodump.model.dialect import Dialect
from protodump.model.graph import Model
from protodump.readers.detection.refusals import refuse_pointer
from protodump.readers.protobuf import skeleton, text_forms
from protodump.readers.protobuf.outline import Outline
from protodump.readers.protobuf.remainders import Remainders
from protodump.sources.files import describe_os_error
from protodump.sources.source import Source
from protodump.sources.text import looks_like_text, read_text


def message_class(schemas: tuple[str, ...], name: str | None) -> Any:
    pool = descriptor_pool.DescriptorPool()
    sources = [path for path in schemas if path.endswith(".proto")]
    sets = [(path, _read(path)) for path in schemas if path not in sources]
    names: list[str] = []
    for path, content in [*sets, *([(sources[0], _compile(sources))] if sources else [])]:
        try:
            for file in descriptor_pb2.FileDescriptorSet.FromString(content).file:
                pool.AddSerializedFile(file.SerializeToString())
                names += _message_names(file.package, file.message_type)
        except (DecodeError, TypeError, KeyError) as error:
            fix = "make one with `protoc --include_imports -o FILE`, or give the .proto"
            raise ProtodumpError(f"{path} is not a whole descriptor set ({error}); {fix}") from None
    if not names:
        raise ProtodumpError(f"{schemas[0]} defines no message; give a .proto file or a descriptor set")
    found = [name] if name in names else [each for each in names if name is None or each.endswith(f".{name}")]
    if len(set(found)) != 1:
        cause = f"has no single message {name!r}" if name else "has several messages, so give --message"
        raise ProtodumpError(f"{schemas[0]} {cause}; {suggestion(name or '', (found or names)[:40])}")
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(found[0]))


def _message_names(scope: str, messages: Any) -> list[str]:
    names = []
    for message in messages:
        name = f"{scope}.{message.name}" if scope else message.name
        names += [name, *_message_names(name, [each for each in message.nested_type if not each.options.map_entry])]
    return names


def _read(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise ProtodumpError(describe_os_error(path, error)) from None


def _compile(paths: list[str]) -> bytes:
    if protoc := shutil.which("protoc"):
        command = [protoc]
    elif importlib.util.find_spec("grpc_tools"):
        command = [sys.executable, "-P", "-m", "grpc_tools.protoc"]
    else:
        raise ProtodumpError(f"{paths[0]} needs a compiler; install protoc or grpcio-tools, or give a descriptor set")
    for path in paths:
        _read(path)
    files = [os.path.abspath(path) for path in paths]
    beside = [*dict.fromkeys(map(os.path.dirname, files)), os.getcwd()]
    with tempfile.TemporaryDirectory() as folder:
        out = os.path.join(folder, "schema.desc")
        # Imports are written relative to the file's own folder, or to the root of a project.
        for roots in (beside, beside[::-1]):
            arguments = [*(f"-I{root}" for root in roots), "--include_imports", f"--descriptor_set_out={out}", *files]
            run = subprocess.run([*command, *arguments], capture_output=True, text=True, errors="replace")
            if run.returncode == 0:
                return _read(out)
    complaint = next((line for line in run.stderr.splitlines() if "warning" not in line.lower()), "protoc failed")
    raise ProtodumpError(f"{paths[0]} does not compile: {complaint}")


def read_message(source: Source, message_type: Any) -> Model:
    blob = source.blob
    if blob is None:
        raise ProtodumpError(f"{source.label} is a folder; --schema needs a file")
    refuse_pointer(source)
    document = None
    if blob.size and looks_like_text(blob):
        pool = message_type.DESCRIPTOR.file.pool
        try:
            text = read_text(blob)
            parse = text_forms.parse_json if next(text_forms.tokens(text), "") == "{" else text_forms.parse_text
            document = skeleton.Document(parse(text, message_type, pool))
        except Malformed:
            # A short binary message can be all printable.
            if not Outline.of(blob):
                raise
    document = document or skeleton.parse(blob, message_type, None)
    model = Model(
        "message",
        Dialect("protobuf", entries_may_move=True),
        document=document,
        remainder=Remainders(document).of(document.message),
    )
    if unknown := [key for key in model.remainder if key.startswith("unknown field")]:
        name = message_type.DESCRIPTOR.full_name
        model.warnings.append(f"{source.label}: {name} lacks {len(unknown)} of its fields; is --message right?")
    return model
