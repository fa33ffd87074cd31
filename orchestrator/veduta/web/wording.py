"""Messages as the web service gives them: with no advice about commands, and no Python in them.

A message names the thing and the cause, and then, after a semicolon, the way out. The command line
and the log keep the original.
"""

import re
from typing import Any, TypeVar

from pydantic import BaseModel

T = TypeVar("T")
_MESSAGE_FIELDS = {"message", "reason", "error", "warnings", "problems", "repaired"}
_NAMES_A_COMMAND = re.compile(r"`veduta (?!serve|worker)|(?<![\w-])--[a-z]|with -c\b")
_WAYS_OUT = {
    "--allow-removals": "if they are really gone, choose “Remove missing files” in the Library",
    "--verify": "“Check and repair” in the Library mends what it can",
    "--method appearance": "“Index by appearance” in the Library adds it",
    "--method silhouette": "connect to the internet once, or choose the way that needs no download",
    "--embed": "“Index anew” in the Library can add search by content",
    "undo that first": "undo that correction first",
    "--no-embed": "the next run tries again",
    "--reindex": "“Index anew” in the Library computes it again",
    "retry": "“Retry failures” in the Library tries again",
    "FOLDER": "add some files in the Library",
    "with -c": "choose another collection",
    " -c ": "“Scan again” in the Library brings it up to date",
}
"""By what a clause mentions, what a user of the app can do instead. Other such clauses go."""
_PYTHON = r"(?:\b[A-Z]\w*(?:Error|Exception)\b(?![./])|<[\w.]+ object at|ConnectionPool\()"
_REWRITES = [
    (re.compile(pattern, re.DOTALL), plain)
    for pattern, plain in [
        (r" \(`veduta [^)]*\)", ""),
        (r"\[(?:Errno|WinError) -?\d+\] ", ""),
        # A library's own account of a damaged file helps nobody who cannot read its source.
        (r"(\bis (?:a damaged|damaged|not a glTF)[^(]*?) \((?!it lacks).*\)$", r"\1"),
        (rf" \([^()]*{_PYTHON}[^()]*\)", ""),
        (rf"(^|: )(?:unexpected )?{_PYTHON}: .*", r"\1met an unexpected fault in Veduta"),
        (rf": [^:]*{_PYTHON}.*", ""),
        (r"String should match pattern .*", "is not in the right form"),
        (r"Value error, ", ""),
    ]
]


def plain(message: str) -> str:
    for pattern, replacement in _REWRITES:
        message = pattern.sub(replacement, message)
    cause, *rest = re.split(r"(; |\. (?=[A-Z]))", message)
    for separator, clause in zip(rest[::2], rest[1::2], strict=True):
        if not _NAMES_A_COMMAND.search(clause):
            cause += separator + clause
        elif way_out := next((way for key, way in _WAYS_OUT.items() if key in clause), None):
            cause += f"; {way_out}"
    return cause


def worded(value: T) -> T:
    """Return a record, or a list of them, with each message in it made `plain`."""
    return _worded(value, False)


def _worded(value: Any, is_message: bool) -> Any:
    if isinstance(value, BaseModel):
        fields = {
            name: _worded(part, name in _MESSAGE_FIELDS)
            for name, part in vars(value).items()
            if part and (name in _MESSAGE_FIELDS or isinstance(part, list | BaseModel))
        }
        return value.model_copy(update=fields) if fields else value
    if isinstance(value, list):
        return [_worded(part, is_message) for part in value]
    return plain(value) if is_message and isinstance(value, str) else value
