"""The commands and their flags, read from `--help`, which clap prints from their definitions."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from . import GeneratorError
from .markdown import escape, link, paragraphs, sentence, table, wrap
from .product import fetch_help

# A name is indented by 2 or 6 columns, and the lines of its description by more.
ENTRY = re.compile(r"^(?:  | {6})(\S+(?: \S+)*)(.*(?:\n(?: {7}.*)?$)*)", re.MULTILINE)
DEFAULT = re.compile(r" ?\[(?:default|new streams): (.*?)\]| Default: (`[^`]*`)\.$")
CLAPS_OWN = {"help", "-h, --help"}
UNTITLED = {"Arguments", "Options"}


@dataclass(frozen=True)
class Entry:
    """A flag, an argument or a subcommand."""

    name: str
    description: str
    default: str


@dataclass(frozen=True)
class Group:
    heading: str
    entries: tuple[Entry, ...]


@dataclass
class Command:
    name: str
    about: str
    usage: str
    subcommands: tuple[Entry, ...]
    groups: list[Group]
    # What follows the flags, such as examples.
    closing_text: str


def split_default(text: str) -> tuple[str, str]:
    """Parts a description from its `[default: …]`."""
    found = DEFAULT.search(text)
    return DEFAULT.sub("", text, count=1), (found[1] or found[2]) if found else ""


def parse_entries(section: str) -> tuple[Entry, ...]:
    entries = (Entry(name, *split_default(" ".join(text.split()))) for name, text in ENTRY.findall(section))
    return tuple(entry for entry in entries if entry.name not in CLAPS_OWN)


def parse_help(name: str, text: str) -> Command:
    about, _, rest = text.partition("Usage: ")
    usage, *sections = re.split(r"\n\n(?=\S)", rest.rstrip())
    command = Command(name, about, re.sub(r"\n +", "\n", usage), (), [], "")
    for section in sections:
        heading, _, body = section.partition(":\n")
        if heading == "Commands":
            command.subcommands = parse_entries(body)
        elif not re.match(r" +[-<\[]", body):
            command.closing_text += f"{section}\n\n"
        elif entries := parse_entries(body):
            command.groups.append(Group(heading, entries))
    return command


def read_all(binary: Path, name: str = "") -> list[Command]:
    """The command `name` comes first, and then all commands below it."""
    commands = [parse_help(name, fetch_help(binary, name.split()))]
    for subcommand in commands[0].subcommands:
        commands += read_all(binary, f"{name} {subcommand.name}".strip())
    return commands


def default_of(commands: list[Command], call: str) -> str:
    name, _, flag = call.rpartition(" ")
    groups = (group for command in commands if command.name == name for group in command.groups)
    for entry in (entry for group in groups for entry in group.entries):
        if flag in entry.name.split() and entry.default:
            return re.sub(r"(?<=\d)(?=[KMG]iB)", " ", entry.default)
    raise GeneratorError(f"`{call}` has no default in --help; update docgen/templates")


def shared_groups(commands: list[Command]) -> dict[str, Group]:
    """For each heading, the most common set of flags, if several commands have it."""
    counts = Counter(group for command in commands for group in command.groups)
    shared: dict[str, Group] = {}
    for group, count in counts.most_common():
        if count > 1 and group.heading not in UNTITLED:
            shared.setdefault(group.heading, group)
    return shared


def shared_title(group: Group) -> str:
    return f"Shared flags: {group.heading}"


def render_entries(first_column: str, entries: tuple[Entry, ...]) -> str:
    def row(entry: Entry) -> list[str]:
        description = re.sub(
            r"\.? \[(\w)([\w ]+: .*?)\]", lambda it: f". {it[1].upper()}{it[2]}", entry.description
        )
        description = re.sub(r"\bEnv: (\w+)", r"Environment variable: `\1`", description)
        return [f"`{entry.name}`", escape(sentence(description)), escape(entry.default)]

    return table([first_column, "meaning", "default"], map(row, entries))


def render_subcommands(command: Command) -> str:
    def row(entry: Entry) -> list[str]:
        return [link(f"`{entry.name}`", f"{command.name} {entry.name}".strip()), escape(entry.description)]

    return table(["command", "purpose"], map(row, command.subcommands))


def render_command(command: Command, shared: dict[str, Group]) -> list[str]:
    level = "###" if " " in command.name else "##"
    blocks = [f"{level} {command.name or 'tailspool'}", paragraphs(command.about)]
    blocks.append(f"```text\n{command.usage}\n```")
    if command.subcommands:
        blocks.append(render_subcommands(command))
    untitled = [entry for group in command.groups if group.heading in UNTITLED for entry in group.entries]
    if untitled:
        blocks.append(render_entries("argument or flag", tuple(untitled)))
    links = []
    for group in command.groups:
        if shared.get(group.heading) == group:
            links.append(link(group.heading, shared_title(group)))
        elif group.heading not in UNTITLED:
            blocks += [f"**{group.heading}**", render_entries("flag", group.entries)]
    if links:
        blocks.append(wrap(f"Shared flags: {', '.join(links)}."))
    if command.closing_text:
        blocks.append(f"```text\n{command.closing_text.strip()}\n```")
    return blocks


def render(commands: list[Command]) -> str:
    shared = shared_groups(commands)
    blocks = [block for command in commands for block in render_command(command, shared)]
    for group in shared.values():
        blocks += [f"## {shared_title(group)}", render_entries("flag", group.entries)]
    return "\n\n".join(blocks)
