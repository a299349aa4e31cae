"""Korean words without their particles and endings, by the analyser Kiwi."""

import re
import threading
from functools import cache, lru_cache
from itertools import groupby
from typing import Any

HANGUL = "[\uac00-\ud7a3]"
_LONGEST = 40  # A longer run is no word, and would be slow to analyse.
_PLURAL, _LIGHT_VERB, _PLAIN_ENDING = "들", "하", "다"
# After a bracket or a quotation mark a particle stands alone, and Kiwi would take it for a noun.
_PARTICLES = """
은 는 이 가 을 를 의 에 와 과 도 만 로 으로 로서 로써 로는 으로는
라는 이라는 라고 이라고 란 인 고 며 라며 이라며 면서 에서 에는 에도 에게 부터 까지 처럼 이란 이다
"""
_LONE = frozenset(_PARTICLES.split())
# By Sejong's tags. Neighbours of one of these kinds are one word, as a compound's parts are.
_KINDS = {"NNG": "noun", "NNP": "noun", "XPN": "noun", "XSN": "noun", "XR": "root"}
_KINDS |= {"SL": "foreign", "SH": "foreign", "SN": "foreign"}
_TURN = threading.Lock()


@cache
def _kiwi() -> Any:
    from kiwipiepy import Kiwi

    return Kiwi(num_workers=1, load_multi_dict=False, load_typo_dict=False)


def has_hangul(word: str) -> bool:
    return bool(re.search(HANGUL, word))


@lru_cache(2**17)
def content_of(word: str) -> tuple[str, ...]:
    """Its nouns and adverbs, and its verbs and adjectives in their plain form. Perhaps none.

    Each word is analysed by itself, so that it reads alike in a text and in a search.
    """
    if len(word) > _LONGEST or not has_hangul(word):
        return (word,)
    if word in _LONE:
        return ()
    with _TURN:
        morphemes = [(each.form, each.tag.split("-")[0]) for each in _kiwi().tokenize(word)]
    found = list[str]()
    for kind, group in groupby(morphemes, lambda each: _KINDS.get(each[1], each[1])):
        parts = [(form, tag) for form, tag in group if (form, tag) != (_PLURAL, "XSN")]
        whole = "".join(form for form, _ in parts)
        if kind in ("VV", "VA"):
            found += [form + _PLAIN_ENDING for form, _ in parts]
        elif kind == "root":
            found.append(whole + _LIGHT_VERB + _PLAIN_ENDING)
        elif kind in ("foreign", "MAG", "IC") or any(tag in ("NNG", "NNP") for _, tag in parts):
            found.append(whole)
    return tuple(found)
