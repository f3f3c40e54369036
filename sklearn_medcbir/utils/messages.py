"""The wording of messages."""

import re

_REMARK = re.compile(r" \((?:[^()]|\([^()]*\))* in Python\)")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def without_python_remarks(message: object) -> str:
    """A message of the library without its remarks in brackets, such as "(unit= in Python)"."""
    return _REMARK.sub("", str(message))
