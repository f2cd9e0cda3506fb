"""The JSON Schemas against the parser: both must give one verdict on a sample and on each change of it."""

import copy
import json
import re
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator
from referencing import Registry, Resource

ROOT = Path(__file__).resolve().parents[2]
SCHEMAS = {path.name: json.loads(path.read_text()) for path in ROOT.glob("schemas/*.json")}
REGISTRY = Registry().with_resources((name, Resource.from_contents(text)) for name, text in SCHEMAS.items())
ABSENT = object()

# Each has every key of its schema, and no change of one value breaks a rule that spans several.
GRAPH = """
name: all
machine: {units: {tc: 1}, groups: 16, memories: {smem: 9}, bandwidth: {l2: 1}}
ops:
  a: {cycles: 1, unit: tc, issue: 1, regs: 1, resident: 1, memory: {smem: 1}, ring: r, traffic: {l2: 1},
      transfer: 1, variable_latency: false, with: a, mirror: m}
  b: {cycles: 1, group: 0, uses: [{unit: tc, at: 0, cycles: 1, count: 1}]}
edges:
  - {from: a, to: b, delay: 1, distance: 1, hold: 1, blocking: true, local: true, unbroken: true, data: true}
rings: {r: {memory: smem, slot: 1, depth: 1, crossing_only: true}}
"""
KERNEL = """
name: all
machine: h100
params: {P: 8}
sizes: {S: 1}
scalars: {c: 0.5}
tensors: {X: {type: f32, shape: [8, 8], tile: [8], example: [[1, 2]]}}
grid: {i: 1}
before: {a: 1}
loop:
  index: j
  from: 0
  to: 2
  before: {b: 1}
  loop: {index: k, to: 2, init: {d: 0}, ops: {d: 1}}
  after: {e: 1}
after: {f: 1}
tune: {P: [8]}
"""
# Without these, something else in the sample names nothing, which no schema can tell.
NAMED_ELSEWHERE = {"machine", "rings", "params", "units", "memories", "bandwidth", "target", "costs"}


def is_valid(kind, document):
    return Draft202012Validator(SCHEMAS[f"{kind}.schema.json"], registry=REGISTRY).is_valid(document)


def sample(kind):
    if kind in ("graph", "kernel"):
        return yaml.safe_load(GRAPH if kind == "graph" else KERNEL)
    return yaml.safe_load((ROOT / f"machines/{kind}.yaml").read_text())


@pytest.fixture
def parse(twillc, tmp_path):
    """Gives the parser's complaint, or "". A file that is read in full fails for want of a schedule."""

    def run(kind, document):
        words = ["examples/gemm.yaml", "--machine=/dev/stdin"] if kind == "machine" else ["-"]
        error = twillc("verify", *words, tmp_path / "none", stdin=json.dumps(document), status=2).stderr
        return "" if f"cannot read {tmp_path}" in error else error

    return run


def walk(root, schema, value, path=()):
    """Each place in the sample, with its schema. A file's own machine is left to the machine's schema."""
    while "$ref" in schema:
        schema = root["$defs"][schema["$ref"].split("/")[-1]]
    yield path, schema, value
    if isinstance(value, dict) and "anyOf" not in schema:
        for key, item in value.items():
            inner = schema.get("properties", {}).get(key) or schema["additionalProperties"]
            yield from walk(root, inner, item, (*path, key))
    elif isinstance(value, list) and "items" in schema:
        yield from walk(root, schema["items"], value[0], (*path, 0))


def places(kind, document):
    root = SCHEMAS[f"{kind}.schema.json"]
    return list(walk(root, root, document))


def changed(document, path, value):
    result = holder = copy.deepcopy(document)
    for step in path[:-1]:
        holder = holder[step]
    if value is ABSENT:
        del holder[path[-1]]
    else:
        holder[path[-1]] = value
    return result


def changes(path, schema, value):
    if "minimum" in schema:
        yield from (schema["minimum"] - 1, schema["minimum"], schema["maximum"], schema["maximum"] + 1, 1.5)
    if "enum" in schema:
        yield from ["unheard_of", *(schema["enum"] if path[-1] != "target" else [])]
    if "minItems" in schema:
        yield []
    if schema.get("maxItems") == 8 and path[-1] == "shape":
        yield from ([8] * 8, [8] * 9)
    if "pattern" in schema:
        yield from ("1x", "a-b", "x" * 200, "x" * 201)
    if "propertyNames" in schema:
        yield {**value, "not a name": next(iter(value.values()))}
    if "anyOf" not in schema:
        yield "text" if isinstance(value, dict | list) else [value]
    yield 7 if isinstance(value, bool) else {"a": {"b": []}}


CASES = [("graph", "graph"), ("kernel", "kernel")]
CASES += [("machine", path.stem) for path in sorted(ROOT.glob("machines/*.yaml"))]


@pytest.mark.parametrize(("kind", "name"), CASES)
def test_one_verdict_on_each_change(parse, kind, name):
    document = sample(name)
    assert is_valid(kind, document) and not parse(kind, document)
    found = places(kind, document)
    closed = {path for path, schema, _ in found if "properties" in schema}
    for path, schema, value in found[1:]:
        removable = path[:-1] in closed and not (len(path) == 1 and path[0] in NAMED_ELSEWHERE)
        for other in [*changes(path, schema, value), *[ABSENT] * removable]:
            variant = changed(document, path, other)
            complaint = parse(kind, variant)
            assert is_valid(kind, variant) == (not complaint), (path, other, complaint)


@pytest.mark.parametrize(("kind", "name"), CASES)
def test_the_same_keys_and_a_suggestion_for_each(parse, kind, name):
    document = sample(name)
    for path, schema, value in places(kind, document):
        if "properties" not in schema:
            continue
        complaint = parse(kind, changed(document, (*path, "xyzzy_xyzzy"), 1))
        keys = set(schema["properties"]) - {"$schema"}
        assert set(re.search("the keys are (.*)", complaint)[1].split(", ")) == keys, path
        for key in value:
            misspelt = changed(changed(document, (*path, key), ABSENT), (*path, key.title()), value[key])
            assert f"did you mean '{key}'?" in parse(kind, misspelt), (path, key)


def test_the_projects_files_are_valid():
    for schema in SCHEMAS.values():
        Draft202012Validator.check_schema(schema)
    files = {"kernel": ["examples/*.yaml", "tests/kernels/**/*.yaml"], "graph": ["examples/graphs/*.yaml"]}
    for kind, patterns in files.items():
        for path in (path for pattern in patterns for path in ROOT.glob(pattern)):
            assert is_valid(kind, yaml.safe_load(path.read_text())), path


def test_a_file_may_name_its_schema(parse):
    for kind, name in CASES:
        document = {"$schema": f"{kind}.schema.json", **sample(name)}
        assert is_valid(kind, document) and not parse(kind, document)


@pytest.mark.parametrize("name", ["mlp_stack", "llama"])
def test_programs_follow_their_schema(name):
    program = yaml.safe_load((ROOT / f"examples/programs/{name}.yaml").read_text())
    assert is_valid("program", program) and not is_valid("kernel", program)
    assert is_valid("program", program | {"steps": [{"zero": "X"}]})
    assert not is_valid("program", program | {"steps": [{"index": "i", "steps": program["steps"]}]})
