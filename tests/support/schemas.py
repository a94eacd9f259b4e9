"""The schemas of the JSON that protodump writes."""

import json

import jsonschema

from benchmarks.inputs import ROOT

SCHEMAS = {
    name: jsonschema.Draft202012Validator(json.loads((ROOT / f"protodump/schemas/{name}.schema.json").read_text()))
    for name in ("report", "snapshot")
}
