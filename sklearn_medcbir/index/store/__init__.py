"""The file of an index: its schema, migration, items, files, vectors and models.

All SQL stands here. Nothing here imports scikit-learn or reads an image.
"""

from ._database import FORMAT_VERSION, Database, damaged, unfinished
from ._files import (
    FILES,
    FileRow,
    RootRow,
    all_roots,
    erase_empty_roots,
    erase_unused_arrays,
    find_files,
    new_file_ids,
    put_files,
    put_root,
    sample_files,
)
from ._gallery import load_gallery, read_vectors, vector_batches
from ._items import (
    ITEMS,
    PERSON,
    ItemRow,
    people_sharing,
    add_item_columns,
    add_items,
    all_items,
    count_items,
    find_items,
    from_stored,
    new_item_ids,
    replace_items,
    stack_number,
    to_stored,
)
from ._models import (
    StoredModel,
    from_npy,
    get_array,
    get_model,
    put_array,
    put_model,
    sha256,
    to_npy,
)
from ._open import reading, writing
from ._schema import DRAFTS, REGION_MAPS, REGION_SUMMARIES, TRAITS, erase_items, reclaim_space
from ._summary import summarize
from ._table import BlobTable, Table, storable
from ._vectors import NEXT_VECTORS, VECTORS, Gallery, adopt_next_vectors

__all__ = [
    "DRAFTS",
    "FILES",
    "FORMAT_VERSION",
    "ITEMS",
    "NEXT_VECTORS",
    "REGION_MAPS",
    "REGION_SUMMARIES",
    "VECTORS",
    "BlobTable",
    "Database",
    "FileRow",
    "Gallery",
    "ItemRow",
    "RootRow",
    "StoredModel",
    "Table",
    "add_item_columns",
    "add_items",
    "adopt_next_vectors",
    "all_items",
    "all_roots",
    "count_items",
    "damaged",
    "erase_empty_roots",
    "erase_items",
    "find_files",
    "find_items",
    "from_npy",
    "from_stored",
    "get_array",
    "get_model",
    "load_gallery",
    "new_file_ids",
    "new_item_ids",
    "put_array",
    "put_files",
    "put_model",
    "put_root",
    "read_vectors",
    "reading",
    "reclaim_space",
    "replace_items",
    "sample_files",
    "sha256",
    "stack_number",
    "storable",
    "to_npy",
    "to_stored",
    "unfinished",
    "vector_batches",
    "writing",
]
