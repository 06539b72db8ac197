"""Keeps one compile command a file, since clang-tidy checks a file once for each that it has."""
import json
import sys

first = {}
for command in json.load(sys.stdin):
    first.setdefault(command["file"], command)
json.dump(list(first.values()), sys.stdout)
