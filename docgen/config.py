"""The config keys, read from the serde structs: each field's name, type, attributes and doc comment."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from . import GeneratorError
from .commands import split_default
from .markdown import escape, sentence, table
from .source import files_under, read_source

STRUCT = re.compile(
    r"^(#\[derive\([^)]*Deserialize.*\n(?:#.*\n)*)(?:pub )?struct (\w+) \{\n((?:.*\n)*?)\}", re.MULTILINE
)
FIELD = re.compile(r"^    (?:pub(?:\(\w+\))? )?(\w+): (.+),$", re.MULTILINE)
# A field is looked up by its `deserialize_with`, and then by its type without `Option`.
TYPES = {
    "size_limit": "size",
    **dict.fromkeys(["Duration", "RepackAfter"], "duration"),
    "bool": "boolean",
    "f64": "number",
    "PerMillion": "number",
    **dict.fromkeys(["u8", "u16", "u32", "u64", "NonZeroUsize"], "integer"),
    **dict.fromkeys(["String", "StreamName", "Format", "FailureClass"], "string"),
    **dict.fromkeys(["Vec<String>", "Vec<NotifyOn>"], "list of strings"),
    "PathBuf": "path",
    "Vec<PathBuf>": "list of paths",
    "Labels": "table of strings",
    **dict.fromkeys(["MaskConfig", "NatsConfig", "Prices", "ServeConfig"], "table"),
    **dict.fromkeys(["Vec<CollectorConfig>", "Vec<SignatureConfig>", "Tenants"], "list of tables"),
}
# The crate that defines these keys describes them only as a whole.
DESCRIPTIONS = {
    "Price.input": "The price of input tokens",
    "Price.output": "The price of output tokens",
    "Price.cache_read": "The price of tokens read from the cache [default: the price of `input`]",
    "Price.cache_write": "The price of tokens written to the cache [default: the price of `input`]",
}


@dataclass
class Field:
    name: str
    rust_type: str
    # The doc comment and the attributes.
    preamble: str

    def attribute(self, name: str) -> str:
        found = re.search(rf'\b{name} = "(.*?)"', self.preamble)
        return found[1] if found else ""

    def has_serde(self, word: str) -> bool:
        return re.search(rf"#\[serde\(.*\b{word}\b", self.preamble) is not None

    def doc_comment(self) -> str:
        return " ".join(re.findall(r"/// ?(.*)", self.preamble))


def parse_fields(body: str) -> list[Field]:
    pieces = FIELD.split(body)
    return list(map(Field, pieces[1::3], pieces[2::3], pieces[0::3]))


def type_of(field: Field) -> str:
    inner = re.sub(r"^Option<(.*)>$", r"\1", re.sub(r"\w+::", "", field.rust_type))
    name = TYPES.get(field.attribute("deserialize_with")) or TYPES.get(inner)
    if not name:
        raise GeneratorError(f"the config key {field.name} has the type {inner}; add it to docgen/config.py")
    return name


def implied_default(field: Field, struct_has_default: bool) -> str:
    if not (struct_has_default or field.has_serde("default") or field.rust_type.startswith("Option<")):
        return "required"
    return field.attribute("default_value") or ("false" if field.rust_type == "bool" else "none")


def as_toml(default: str) -> str:
    """Writes a default that is a value as it would stand in the file. Descriptions stay as they are."""
    if re.fullmatch(r"[\d,]+|false", default):
        return f"`{default.replace(',', '')}`"
    if found := re.fullmatch(r"(\d\S*) (?:([KMG]iB)|([sm])(?:econds?|inutes))", default):
        return f'`"{found[1]}{found[2] or found[3]}"`'
    is_value = re.fullmatch(r"[\w.:]+", default) and default not in {"all", "none", "required"}
    return f'`"{default}"`' if is_value else escape(default)


def render_keys(reference: str, fill: Callable[[str], str]) -> str:
    file, _, name = reference.partition(":")
    structs = {name: (head, body) for head, name, body in STRUCT.findall(read_source(file))}
    if name not in structs:
        raise GeneratorError(f"{file} has no struct {name} that derives Deserialize; update docgen/templates")
    head, body = structs[name]

    def row(field: Field) -> list[str]:
        text = field.doc_comment() or DESCRIPTIONS.get(f"{name}.{field.name}")
        if not text:
            raise GeneratorError(f"the config key {field.name} in {file} needs a doc comment")
        description, default = split_default(fill(text))
        default = default or implied_default(field, "serde(default" in head)
        key = field.attribute("rename") or field.name
        return [f"`{key}`", type_of(field), as_toml(default), escape(sentence(description))]

    fields = [field for field in parse_fields(body) if not field.has_serde("(flatten|skip)")]
    return table(["key", "type", "default", "meaning"], map(row, fields))


def check_every_struct_is_in(template: str) -> None:
    for file in files_under("cli/config"):
        for _, name, _ in STRUCT.findall(read_source(file)):
            placeholder = "{{keys " + f"{file}:{name}" + "}}"
            if placeholder not in template:
                raise GeneratorError(f"docgen/templates/config.md needs a section with {placeholder}")
