"""Check that a user's type checker sees a real type for every top-level name."""

import sys

from mypy import api

import sklearn_medcbir

names = sklearn_medcbir.__all__
program = "import sklearn_medcbir as s\n" + "".join(f"reveal_type(s.{name})\n" for name in names)
report, errors, status = api.run(["--config-file=", "--ignore-missing-imports", "-c", program])
revealed = [line for line in report.splitlines() if "Revealed type" in line]
untyped = [name for name, line in zip(names, revealed, strict=True) if line.endswith(' "Any"')]
if status or untyped:
    sys.exit(f"{report}{errors}Without a type: {untyped}")
