"""Leaves one compile command a file, since clang-tidy checks a file once for each that it has."""
import json
import pathlib
import sys

path = pathlib.Path(sys.argv[1])
first = {}
for command in json.loads(path.read_text()):
    first.setdefault(command["file"], command)
path.write_text(json.dumps(list(first.values())))
