"""What a run says when the rows held fewer topics than its user expects."""

from noisyor.progress import Progress
from noisyor.topics.model import TopicModel

_FEW_TOPICS, _FEW_DOCUMENTS = 3, 300


def count_shown(model: TopicModel) -> int:
    """The topics of the first layer that are neither background nor unused."""
    return model.kinds[: model.network_.structure.layers[0]].count("topic")


def warn_if_few(model: TopicModel, widths: tuple[int, ...] | None, progress: Progress) -> None:
    """`widths` are those that the user named."""
    n_shown, n_rows = count_shown(model), model.n_documents
    rows, words = ("rows", "columns") if model.is_table else ("documents", "words")
    is_small = n_rows < _FEW_DOCUMENTS and not model.is_table
    if not n_shown:
        advice = "" if model.is_table else "; --split cuts long ones into passages"
        progress.warn(
            f"No topics were found. In these {n_rows:,} {rows}, the {words} meet no more than "
            f"they would by chance. More {rows} may show some{advice}."
        )
    elif is_small and n_shown < min(widths[0] if widths else _FEW_TOPICS, _FEW_TOPICS):
        progress.warn(
            f"Only {n_shown} topic{'s stand' if n_shown > 1 else ' stands'} out from chance in so "
            f"few documents ({n_rows:,}). More documents may show more."
        )
    elif widths and n_shown < widths[0]:
        progress.note(
            f"{n_shown:,} of the {widths[0]:,} topics are shown. The others found nothing more in "
            f"the {rows}, or only background."
        )
