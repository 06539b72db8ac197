"""fill.py PAGE RDMAPKT SCDOC: a man page, with each @PART@ of it taken from --help."""
import pathlib
import re
import subprocess
import sys


def escaped(text: str) -> str:
    """Escapes what scdoc takes for markup. An underscore within a word is none."""
    return re.sub(r"[\\*]|(?<![^\W_])_|_(?![^\W_])|^[-.#|\[\]:;]", r"\\\g<0>", text)


def options(section: str) -> str:
    heading, *entries = re.split(r"\n(?=  -|      --)", section)
    parts = [f"## {escaped(heading)}"]
    for entry in entries:
        names, meaning = re.split(r"\s{2,}", entry.strip(), maxsplit=1)
        parts.append(f"*{escaped(names)}*\n\t{escaped(' '.join(meaning.split()))}")
    return "\n\n".join(parts)


def command_parts(text: str) -> dict[str, str]:
    head, examples, *sections, statuses = text.strip().split("\n\n")
    usage, summary = head.split("\n", 1)
    program, command, operands = usage.split(maxsplit=3)[1:]
    return {
        "NAME": f"{program}-{command} - {summary[0].lower()}{summary[1:].rstrip('.')}",
        "SYNOPSIS": f"*{program} {command}* {operands}",
        "OPTIONS": "\n\n".join(options(each) for each in sections if "--" in each),
        "STATUS": escaped(" ".join(statuses.split()[2:])),
        "EXAMPLES": "\n".join(["```", *map(str.strip, examples.splitlines()[1:]), "```"]),
    }


def overview_parts(text: str) -> dict[str, str]:
    parts = []
    for job in text.split("\n\n")[1:-1]:
        heading, *commands = job.splitlines()
        parts.append(f"## {escaped(heading)}")
        for name, summary in (command.split(maxsplit=1) for command in commands):
            parts.append(f"*rdmapkt-{name}*(1)\n\t{escaped(summary)}.")
    return {"COMMANDS": "\n\n".join(parts)}


def main(page: str, rdmapkt: str, scdoc: str) -> None:
    path = pathlib.Path(page)
    command = path.name.removesuffix(".1.scd").split("-")[1:]
    text = subprocess.check_output([rdmapkt, *command, "--help"], text=True)
    parts = command_parts(text) if command else overview_parts(text)
    source = re.sub(r"@([A-Z]+)@", lambda name: parts[name[1]], path.read_text())
    subprocess.run([scdoc], input=source, text=True, check=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
