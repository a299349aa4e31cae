"""A text that JSON holds as a list: of tokens, of sentences, or of spans with their styles."""

from collections.abc import Sequence

from noisyor.preprocessing.reading.columns import are_tokens, joined
from noisyor.preprocessing.tokenizers import joined_tokens


def joined_spans(spans: Sequence[object]) -> str | None:
    """Each is a string, or an object with a `text`. Otherwise there is no text."""
    texts = [span.get("text") if isinstance(span, dict) else span for span in spans]
    return "".join(map(str, texts)) if all(isinstance(text, str) for text in texts) else None


def text_of_list(items: Sequence[object]) -> str | None:
    strings = [item for item in items if isinstance(item, str)]
    if len(strings) < len(items) or not items:
        return joined_spans(items)
    return joined_tokens(strings) if are_tokens(strings) else joined(strings)
