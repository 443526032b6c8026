"""Generates the reference pages from the code. `scripts/reference` runs it, and the `ui` tests compare.

Each page is a file in `templates` whose placeholders are filled in:

    {{commands}}                 every command and flag, from the binary's `--help`
    {{routes}}, {{schemas}}      the OpenAPI document that the binary serves
    {{keys FILE:STRUCT}}         the config keys of a struct, from its fields and their doc comments
    {{default COMMAND --FLAG}}   the default of a flag
    {{size EXPRESSION}}          a number of bytes; `count` and `duration` work in the same way

A FILE is written without `crates/` and `src/`, like `journal/record.rs`. An EXPRESSION is arithmetic on
references. A reference is `FILE:CONSTANT`, or `FILE:'some … code'` for a value that has no name, where `…`
marks the value. The doc comment of a config key may contain placeholders too.

Whatever cannot be resolved is an error, so no page keeps a value that the code has lost.
"""


class GeneratorError(Exception):
    """The templates or the generator no longer match the code."""
