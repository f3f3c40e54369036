"""``medcbir demo``."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

from typer import Option

from ._output import count, progress, save_figure, say, show
from ._search import show_matches

_K = 5
_PHANTOMS: dict[str, Any] = {"n_slices": 2, "size": 256, "lesions": True}
_LEVEL = "liver"  # The body fills most of the picture there.


def demo(
    plot: Annotated[Path, Option(metavar="FILE", help="Where to save the picture.")] = Path(
        "medcbir-demo.png"
    ),
) -> None:
    """Search synthetic CT slices for a lesion. It needs no download."""
    say("Starting. The first run compiles its kernels, which takes a while.")

    from ..datasets import make_phantoms, write_phantoms
    from ..index import ImageIndex
    from ..io import Region
    from ..plotting import plot_matches

    data = make_phantoms(**_PHANTOMS)
    lesions = data.lesions
    shown = next(at for at, lesion in enumerate(lesions) if data.target[lesion.image] == _LEVEL)
    with TemporaryDirectory() as scratch, progress() as advance:
        paths = write_phantoms(Path(scratch, "scans"), **_PHANTOMS)
        index = ImageIndex.build(Path(scratch, "demo.idx"), paths, regions=True, progress=advance)
        queries = [Region(paths[lesion.image], lesion.box) for lesion in lesions]
        results = index.search(queries, _K, other_patients=True)
        number, box, kind = lesions[shown]
        matches = [
            replace(match, label=kind if _precision([kind], [[match]], lesions) else "a miss")
            for match in results[shown]
        ]
        title = "A search by a lesion, in synthetic phantoms"
        figure = plot_matches(queries[shown], matches, query_label=kind, title=title)
    show(
        f"Indexed {count(len(paths), 'synthetic CT-like slice')} of "
        f"{count(data.n_patients, 'phantom')}, with no label and no box."
    )
    show("")
    show(f"Query: the {kind} in {paths[number].name}, in the box {' '.join(map(str, box))}.")
    show("Its matches in other patients, judged by where the lesions were drawn:")
    show_matches(matches, [paths[match.item].name for match in matches])
    show("")
    precision = _precision([lesion.label for lesion in lesions], results, lesions)
    show(
        f"With each of the {len(lesions)} lesions as the query, {precision:.0%} of the top {_K} "
        "matches lie on a lesion of its kind. That says nothing about real scans."
    )
    save_figure(figure, plot)


def _precision(kinds: list[str], results: list[Any], lesions: list[Any]) -> float:
    from ..metrics import located_precision

    numbers = [[match.item for match in matches] for matches in results]
    boxes = [[match.box for match in matches] for matches in results]
    return located_precision(kinds, numbers, boxes, lesions)
