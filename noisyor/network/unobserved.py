"""Leaves that were not recorded. Summing one out removes it, with its leak and its edges."""

import numpy as np
from scipy import sparse

from noisyor.errors import require
from noisyor.network.arrays import Matrix, as_binary
from noisyor.network.documents import Documents
from noisyor.network.structure import Structure


def as_documents(structure: Structure, X: Matrix, unobserved: Matrix | None = None) -> Documents:
    """Checked rows. Where `unobserved` is true, `X` does not count, and may be NaN."""
    n_visible = structure.n_visible
    if unobserved is None:
        return Documents.from_matrix(as_binary(X, n_visible, "X"))
    gaps = as_binary(unobserved, n_visible, "unobserved")
    require(np.shape(X) == gaps.shape, f"X has shape {np.shape(X)}, and unobserved {gaps.shape}.")
    present = as_binary(X if sparse.issparse(X) else np.where(gaps.toarray(), 0, X), n_visible, "X")
    documents = Documents.from_matrix(sparse.csr_array(present > gaps).sorted_indices(), gaps)
    check_leaves(structure, documents)
    return documents


def check_leaves(
    structure: Structure, documents: Documents, names: tuple[str, ...] | None = None
) -> None:
    gaps = documents.gaps.words
    for column in gaps[structure.heights[gaps] > 0][:1].tolist():
        require(
            False,
            f"Column {names[column] if names else column!r} has children, so it cannot be "
            "unobserved; fill it in, or make it a hidden node.",
        )
