"""Evaluates numbers in the Rust source, and writes them for people. Durations count milliseconds."""

import ast
import operator
import re
from collections.abc import Callable

from . import GeneratorError
from .source import read_source

REFERENCE = re.compile(r"([\w/]+\.rs):(?:(\w+)|'(.+?)')")
OPERATORS: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.floordiv,
    ast.LShift: operator.lshift,
    ast.Pow: operator.pow,
}
# Each turns a form of Rust into Python's arithmetic.
TRANSLATIONS = [
    (r"if cfg!\(test\) \{.*\} else \{(.*)\}", r"\1"),
    (r"Duration::from_secs\(", "1000 * ("),
    (r"Duration::from_millis\(", "("),
    (r" as \w+", ""),
]
SIZE_UNITS = [("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)]


def find_expression(file: str, pattern: str, wanted: str) -> str:
    found: set[str] = set(re.findall(pattern, read_source(file)))
    if len(found) != 1:
        raise GeneratorError(f"{file} has {len(found)} matches for {wanted}; update docgen/templates")
    return found.pop()


def constant(file: str, name: str) -> int:
    return evaluate(find_expression(file, rf"const {name}: [^=]+=\s+([^;]+);", name), file)


def unnamed_value(file: str, snippet: str) -> int:
    before, _, after = re.escape(snippet).replace(r"\ ", r"\s+").partition("…")
    return evaluate(find_expression(file, f"{before}([^,;\n]+?){after or '(?m:$)'}", f"`{snippet}`"), file)


def evaluate(expression: str, file: str) -> int:
    """Names in `expression` are the constants of `file`."""
    unsupported = GeneratorError(f"cannot evaluate `{expression}` in {file}")

    def value(node: ast.expr) -> int:
        match node:
            case ast.Constant(value=int(number)):
                return number
            case ast.Name(id=name):
                return constant(file, name)
            case ast.BinOp(left=left, op=op, right=right) if type(op) in OPERATORS:
                return OPERATORS[type(op)](value(left), value(right))
        raise unsupported

    python = expression
    for pattern, replacement in TRANSLATIONS:
        python = re.sub(pattern, replacement, python)
    try:
        return value(ast.parse(python.strip(), mode="eval").body)
    except SyntaxError:
        raise unsupported from None


def resolve(expression: str) -> int:
    def number(reference: re.Match[str]) -> str:
        file, name, snippet = reference.groups()
        return str(constant(file, name) if name else unnamed_value(file, snippet))

    return evaluate(REFERENCE.sub(number, expression), "a template")


def show_count(expression: str) -> str:
    return f"{resolve(expression):,}"


def show_size(expression: str) -> str:
    size = resolve(expression)
    for unit, factor in SIZE_UNITS:
        if size >= factor and size % (factor // 2) == 0:
            return f"{size / factor:g} {unit}"
    return f"{size:,} bytes"


def show_duration(expression: str) -> str:
    seconds = resolve(expression) / 1000
    if seconds > 60 and seconds % 60 == 0:
        return f"{seconds / 60:g} minutes"
    return "1 second" if seconds == 1 else f"{seconds:g} seconds"
