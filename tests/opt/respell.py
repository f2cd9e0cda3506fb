"""Rewrites a kernel file by algebraic identities, at random. The result computes the same thing."""

import ast
import copy
import random
import re

import yaml

SECTIONS = ("before", "ops", "after")
MIRRORED = {ast.Lt: ast.Gt, ast.Gt: ast.Lt, ast.LtE: ast.GtE, ast.GtE: ast.LtE}


def parse(text):
    return ast.parse(str(text), mode="eval").body


def fill(template, *parts):
    return parse(template.format(*(f"({ast.unparse(part)})" for part in parts)))


def is_call(node, name):
    return isinstance(node, ast.Call) and node.func.id == name


def respellings_of_mma(node, keeps_sums):
    a, b, *addend = node.args
    if addend:
        return (
            []
            if keeps_sums
            else [fill(t, a, b, *addend) for t in ("{2} + mma({0}, {1})", "mma({0}, {1}) + {2}")]
        )
    return [
        fill("{0}.T.T", node),
        fill("hcat({0}[:, :8], {0}[:, 8:])", node),
        fill("mma({0}.T.T, {1})", a, b),
    ]


def respellings_of_where(node):
    found = [fill("where(not {0}, {2}, {1})", *node.args), fill("where({0} != 0, {1}, {2})", *node.args)]
    if ast.unparse(node.args[2]) == "-inf":
        masks = (
            "{1} + where({0}, 0, -inf)",
            "where({0}, 0, -inf) + {1}",
            "{1} - where({0}, 0, inf)",
            "{1} + log(f32({0}))",
        )
        found += [fill(mask, *node.args) for mask in masks]
    return found


def respellings_of_arithmetic(node):
    found = [fill(template, node) for template in ("{0} * 1", "0 + {0}", "-(-{0})", "{0}.T.T")]
    if isinstance(node.op, (ast.Add, ast.Mult)):
        found += [ast.BinOp(node.right, node.op, node.left)] * 3
    if isinstance(node.op, ast.Sub):
        found += [fill(t, node.left, node.right) for t in ("{0} + -{1}", "-{1} + {0}", "-({1} - {0})")]
    return found


def respellings(node, keeps_sums):
    if is_call(node, "mma"):
        return respellings_of_mma(node, keeps_sums)
    if is_call(node, "where"):
        return respellings_of_where(node)
    if is_call(node, "max") or is_call(node, "min"):
        return [ast.Call(node.func, node.args[::-1], [])]
    if is_call(node, "rowsum") or is_call(node, "rowmax"):
        return [fill(f"col{node.func.id[3:]}({{0}}.T).T", *node.args)]
    if isinstance(node, ast.BinOp):
        return respellings_of_arithmetic(node)
    if isinstance(node, ast.Compare) and len(node.ops) == 1 and type(node.ops[0]) in MIRRORED:
        return [ast.Compare(node.comparators[0], [MIRRORED[type(node.ops[0])]()], [node.left])]
    return []


def shuffled(lines, rng):
    """The lines in another order, in which each still comes after those that it reads."""
    waiting, done = dict(lines), {}
    while waiting:
        ready = [name for name, text in waiting.items() if not reads(text) & waiting.keys()]
        name = rng.choice(ready)
        done[name] = waiting.pop(name)
    return done


def reads(text):
    return set(re.findall(r"\w+", re.sub(r"prev\(\w+", "", text)))


class Respeller(ast.NodeTransformer):
    """Respells one section's lines. It also gives a name to a step, or puts a line's text for its name."""

    def __init__(self, rng, keeps_sums):
        self.rng, self.keeps_sums, self.lines, self.originals = rng, keeps_sums, {}, {}

    def visit(self, node):
        if is_call(node, "prev") or is_call(node, "rows") or is_call(node, "cols"):
            return node
        if isinstance(node, ast.Subscript):  # indices and bounds stay as they are
            return node
        if isinstance(node, ast.Name) and node.id in self.originals and self.rng.random() < 0.15:
            return copy.deepcopy(self.originals[node.id])
        node = self.generic_visit(node)
        choices = respellings(node, self.keeps_sums)
        if choices and self.rng.random() < 0.5:
            node = self.rng.choice(choices)
        if choices and self.rng.random() < 0.1:
            name = f"step{self.rng.getrandbits(32)}"
            self.lines[name] = ast.unparse(node)
            return ast.Name(name)
        return node

    def section(self, lines):
        for name, text in lines.items():
            self.lines[name] = ast.unparse(self.visit(parse(text)))
            if "-inf" not in str(text):  # two spellings of a mask differ where it hides a NaN
                self.originals[name] = parse(text)
        return shuffled(self.lines, self.rng)


def respell(text, seed, keeps_sums):
    """With `keeps_sums`, no addend leaves its MMA."""
    rng = random.Random(seed)
    kernel = level = yaml.safe_load(text)
    while level:
        for key in SECTIONS:
            if key in level:
                level[key] = Respeller(rng, keeps_sums).section(level[key])
        level = level.get("loop")
    return yaml.safe_dump(kernel, sort_keys=False, width=10_000)
