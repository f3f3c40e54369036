"""Print pip constraints that pin each declared dependency to its lowest version."""

import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
extras = project["optional-dependencies"]
tested = ("approximate", "dask", "deep", "test", "viewer")
for requirement in (*project["dependencies"], *(one for name in tested for one in extras[name])):
    # The lowest PyTorch comes with gigabytes of CUDA, so .ci/run names a build of its own.
    if ">=" in requirement and not requirement.startswith("torch"):
        print(requirement.replace(">=", "=="))
# Later releases of these warn about how the old ones above call them, and warnings fail tests.
print("click==8.2.1")
print("pyparsing==3.2.3")
