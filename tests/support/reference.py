"""Generate docs/commands.md. From tests/: python -m support.reference > ../docs/commands.md"""

import typer

from contextsync_cli.app import build

SHARED = {"--json", "--profile", "--yes"}
HEAD = """# Commands

Generated from the command line's own help. `--profile NAME` may stand anywhere, `--json` prints one JSON object
and nothing else on standard output, and `--yes` answers confirmations. Without a terminal nothing prompts.

| Exit | Meaning |
|---|---|
| 0 | Done, also when a search finds nothing or an import skips bad records |
| 1 | Failed, or `doctor` found a fault |
| 2 | Wrong usage, or an answer is needed and there is no terminal |
| 3 | The passphrase is missing or wrong |
| 4 | The remote is unreachable, refusing or moved |
| 5 | The remote is damaged, rolled back or forked |

With `--json`, a failure prints `{"error": ..., "exit_code": ...}`, unless the command line itself cannot be parsed.
"""


def commands(command=None, path=()):
    command = command or typer.main.get_command(build([]))
    for name, child in getattr(command, "commands", {}).items():
        if not child.hidden:
            yield " ".join((*path, name)), child
            yield from commands(child, (*path, name))


def page():
    sections = [HEAD]
    for name, command in commands():
        flags = [
            f"[{parameter.opts[0]}]" for parameter in command.params if parameter.opts[0] in SHARED - {"--profile"}
        ]
        rows = [
            f"| `{spelling(parameter)}` | {parameter.help} |"
            for parameter in command.params
            if parameter.opts[0] not in SHARED
        ]
        table = "\n".join(["", "| Argument | Meaning |", "|---|---|", *rows, ""]) if rows else ""
        sections.append(f"## {' '.join([name, *flags])}\n\n{command.help}\n{table}")
    return "\n".join(sections)


def spelling(parameter):
    if not parameter.opts[0].startswith("-"):
        return (parameter.metavar or parameter.name.upper()).strip("[]").replace("|", "\\|")
    value = "" if parameter.is_flag else f" {parameter.metavar or parameter.name.upper()}"
    return "/".join([parameter.opts[0], *parameter.secondary_opts]) + value.replace("|", "\\|")


if __name__ == "__main__":
    print(page(), end="")
