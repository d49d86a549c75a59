"""Prints as JSON what an OTLP request on the standard input holds. It runs in the Python that has
conda-forge's opentelemetry-proto."""

import json
import sys

from opentelemetry.proto.collector.profiles.v1development.profiles_service_pb2 import \
    ExportProfilesServiceRequest

body = sys.stdin.buffer.read()
request = ExportProfilesServiceRequest.FromString(body)
size = request.ByteSize()
request.DiscardUnknownFields()
assert request.ByteSize() == size, "there are fields that the protocol lacks"
tables = request.dictionary
for field in tables.DESCRIPTOR.fields:
    entries = [entry if isinstance(entry, str) else entry.SerializeToString()
               for entry in getattr(tables, field.name)]
    assert not entries[0], f"{field.name} does not start with an empty entry"
    assert len(set(entries)) == len(entries), f"{field.name} has an entry twice"
text = tables.string_table


def value_of(value):
    return getattr(value, value.WhichOneof("value"))


def attributes(holder):
    entries = [tables.attribute_table[index] for index in holder.attribute_indices]
    return {text[entry.key_strindex]: value_of(entry.value) for entry in entries}


def frames(sample):
    """The innermost first."""
    for index in tables.stack_table[sample.stack_index].location_indices:
        location = tables.location_table[index]
        mapping = tables.mapping_table[location.mapping_index]
        for line in location.lines:
            function = tables.function_table[line.function_index]
            yield {"function": text[function.name_strindex], "line": line.line,
                   "file": text[function.filename_strindex],
                   "module": text[mapping.filename_strindex],
                   **attributes(location), **attributes(mapping)}


def type_of(kind):
    return f"{text[kind.type_strindex]}/{text[kind.unit_strindex]}"


json.dump([{"resource": {each.key: value_of(each.value) for each in group.resource.attributes},
            "scope": scope.scope.name, "id": profile.profile_id.hex(),
            "type": type_of(profile.sample_type), "period_type": type_of(profile.period_type),
            "period": profile.period, "time": profile.time_unix_nano,
            "duration": profile.duration_nano,
            "samples": [{"frames": list(frames(sample)), "total": sum(sample.values),
                         **attributes(sample)} for sample in profile.samples]}
           for group in request.resource_profiles for scope in group.scope_profiles
           for profile in scope.profiles], sys.stdout)
