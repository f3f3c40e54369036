"""``medcbir demo``."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Option

from . import _options as options
from ._evaluate import show_scores
from ._output import count, progress, save_figure, say, show
from ._search import show_matches

_K = 10


def demo(
    plot: Annotated[Path, Option(metavar="FILE", help="Where to save the picture.")] = Path(
        "medcbir-demo.png"
    ),
) -> None:
    """Index and search synthetic CT slices. It needs no download."""
    say("Starting. The first run compiles its kernels, which takes a while.")

    from ..datasets import load_folder, write_phantoms
    from ..index import ImageIndex
    from ..index._evaluate import evaluate_dataset
    from ..io import Frame
    from ..plotting import plot_matches

    name = options.default_retriever()
    with TemporaryDirectory() as scratch:
        scans = Path(scratch, "scans")
        *_, query = (path for path in write_phantoms(scans) if path.parent.name == "heart")
        with progress() as advance:
            index = ImageIndex.build(Path(scratch, "demo.idx"), scans, name, progress=advance)
            [matches] = index.search([query], _K, other_patients=True)
            retriever, data = options.retriever_from(name), load_folder(scans)
            scores = evaluate_dataset(retriever, data, k=_K, name="Scoring", progress=advance)
        show(
            f"Indexed {count(len(index), 'synthetic CT-like slice')} of "
            f"{count(data.n_patients, 'phantom')}. These scores say nothing about real scans."
        )
        show("")
        show(f"Query: {query.name}, labelled {query.parent.name}. Matches from other patients:")
        show_matches(matches, [match.path and match.path.name for match in matches])
        show("")
        show_scores({name: scores}, _K)
        captions = {"query_label": query.parent.name, "title": "Synthetic phantoms"}
        save_figure(plot_matches(Frame(query), matches, **captions), plot)
