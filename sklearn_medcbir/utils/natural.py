"""The order in which people count file names."""

import os
import re


def natural_key(name: str) -> tuple[list[str | int], str]:
    """A sort key that puts ``2.png`` before ``10.png``, whatever the case.

    The files of a folder stay together.
    """
    parts = re.split(r"([0-9]+)", name.casefold().replace(os.sep, "\0"))
    return [int(part) if at % 2 else part for at, part in enumerate(parts)], name
