"""Prints each field, enum value and method of the descriptors on stdin that the importable
`openshell` package has too, with the same number, name and type; and the others after a `!`."""

import sys

from google.protobuf import descriptor_pb2, descriptor_pool
from openshell._proto import datamodel_pb2, openshell_pb2

pool = descriptor_pool.DescriptorPool()
for file in descriptor_pb2.FileDescriptorSet.FromString(sys.stdin.buffer.read()).file:
    pool.Add(file)
ours, theirs = pool.FindFileByName("openshell.proto"), openshell_pb2.DESCRIPTOR
messages = {**datamodel_pb2.DESCRIPTOR.message_types_by_name, **theirs.message_types_by_name}


def field(it):
    kind = it.message_type or it.enum_type
    return it.number, it.name, it.type, it.is_repeated, kind and kind.name


def method(it):
    types = it.input_type.name, it.output_type.name
    return it.full_name, types, it.client_streaming, it.server_streaming


def report(name, own, official):
    print(name if own in official else f"!{name}")


for name, message in ours.message_types_by_name.items():
    official = messages.get(name.removeprefix("Old"))
    for it in message.fields:
        report(f"{name}.{it.name}", field(it), map(field, official.fields if official else []))
for name, enum in ours.enum_types_by_name.items():
    official = [(it.name, it.number) for it in theirs.enum_types_by_name[name].values]
    for it in enum.values:
        report(it.name, (it.name, it.number), official)
for it in ours.services_by_name["OpenShell"].methods:
    report(it.name, method(it), map(method, theirs.services_by_name["OpenShell"].methods))
