"""Messages for people who use the command or the viewer, and not Python."""

import re

_REMARK = re.compile(r" \((?:[^()]|\([^()]*\))* in Python\)")


def without_python_remarks(message: object) -> str:
    """A message of the library without its remarks in brackets, such as "(unit= in Python)"."""
    return _REMARK.sub("", str(message))
