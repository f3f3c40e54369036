"""Opening an index for an update, or making one."""

from pathlib import Path
from typing import Any

from .. import store
from .._options import Options
from .._recipe import Recipe, recipe_identity
from .._report import Progress, Report, no_progress
from ..store import Database
from ._fit import forget_model
from ._update import update
from ._work import Work


def build_index(
    path: Path,
    images: Any,
    retriever: Any,
    *,
    n_jobs: int | None,
    progress: Progress | None,
    **options: Any,
) -> tuple[Recipe, Report]:
    """Make an index, or update the one that is there. A new file that stays empty is deleted."""
    recipe = None if retriever is None else Recipe(retriever)
    is_new, is_empty = not path.exists(), False
    try:
        with store.writing(path, create=True) as db:
            recipe = _settle_recipe(db, recipe)
            work = Work(db, recipe, n_jobs or recipe.n_jobs, progress or no_progress)
            try:
                update(work, images, Options(**options))
            except (ValueError, ImportError):
                is_empty = not store.count_items(db) and not store.DRAFTS.count(db)
                raise
    finally:
        if is_new and is_empty:
            path.unlink()
    return recipe, work.report


def update_index(
    path: Path,
    recipe: Recipe,
    images: Any,
    *,
    n_jobs: int | None,
    progress: Progress | None,
    **options: Any,
) -> Report:
    with store.writing(path) as db:
        if recipe_identity(db) != recipe.identity:
            raise ValueError(f"{path} now holds another retriever's index. Open it again.")
        _check_reads_images(db, recipe)
        work = Work(db, recipe, n_jobs, progress or no_progress)
        update(work, images, Options(**options))
    return work.report


def _settle_recipe(db: Database, recipe: Recipe | None) -> Recipe:
    """The retriever to build with. One that has stored no vector yet may still be replaced."""
    if recipe_identity(db):
        if recipe is None:
            return _check_reads_images(db, Recipe.read(db, ()))
        if held := recipe.as_held_by(db):
            return held
        if store.count_items(db):
            raise ValueError(
                f"The index {db.path} was built with another retriever, and two cannot be mixed. "
                f"It has: {db.get('retriever')}. Name none to keep it, or give a new path."
            )
    recipe = recipe or Recipe(None)
    for table in (store.DRAFTS, store.FILES):  # What one retriever failed on, another may take.
        table.clear(db)
    forget_model(db)
    recipe.write(db)
    return recipe


def _check_reads_images(db: Database, recipe: Recipe) -> Recipe:
    if recipe.external:
        raise ValueError(
            f"The index {db.path} holds vectors that were made elsewhere, so it cannot describe "
            "images. Give a new path."
        )
    return recipe
