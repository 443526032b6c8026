"""Finds and reads the Rust source files that the templates name."""

from functools import cache
from pathlib import Path

from . import GeneratorError

CRATES = Path(__file__).parent.parent / "crates"


@cache
def read_source(file: str) -> str:
    """`file` is like `journal/record.rs`. Inline tests are left out."""
    crate, _, rest = file.partition("/")
    path = CRATES / crate / "src" / rest
    if not path.is_file():
        raise GeneratorError(f"{path} does not exist; update its name in docgen/templates")
    return path.read_text("utf-8").split("#[cfg(test)]\nmod tests {")[0]


def files_under(directory: str) -> list[str]:
    """`directory` is like `cli/config`."""
    crate, _, rest = directory.partition("/")
    root = CRATES / crate / "src"
    return [f"{crate}/{path.relative_to(root)}" for path in sorted((root / rest).rglob("*.rs"))]
