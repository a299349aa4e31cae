"""A message without what it quotes.

The libraries for this cut at the first quotation, which loses every answer that is written below
or between the quoted lines, as it is on mailing lists.
"""

import re

from noisyor.preprocessing.reading.signatures import LONGEST_MARK, without_formalities

_QUOTED = re.compile(r"\s{0,8}(?:>|[A-Z][A-Za-z]{0,11}>(?: |$)|\|(?: [^|]*+)?$)")
_NARROWEST_WRAP = 70  # In columns.
_WROTE = re.compile(
    r"\b(?:wrote|writes|said|schrieb|a .crit|escribi.|escreveu|scritto|schreef|skrev|kirjoitti"
    r"|napisał|pisze|napsal|yazdı|написал|пишет)|写道|寫道|작성|書きました"
)
_OPENS_ATTRIBUTION = re.compile(
    r"[\s?\ufeff]*+(?:(?:On|Am|Le|El|Em|Il|Op|Den|Dne|W dniu|In|At) |[\d./-]{8,10},? \d\d?:\d\d)"
)
_ATTRIBUTION_LINES = 3  # Wrapping may spread one over so many.
_DATED = re.compile(r"\d:\d\d|\d{4}|\d/\d\d|\w@\w")
_FROM = re.compile(
    r"\s*\*?(?:From|Von|De|Da|Van|Från|Fra|Od|От|От кого|Kimden|Lähettäjä|发件人|寄件者|差出人"
    r"|보낸 ?사람)\*?\s?[:：]"
)
# An archive may have put question marks in place of the letters that ASCII lacks.
_FIELD = re.compile(r"\s*\*?[\w?][\w? -]{0,20}\*?\s?[:：]")
_DIVIDER = re.compile(r"\s*(?:[-_=]{2}.*[-_=]{2}|Begin forwarded message:)\s*")
_ORIGINAL = re.compile(r"\s*-{2,} ?(?:original message|ursprüngliche nachricht) ?-{2,}\s*", re.I)
_WORD = re.compile(r"[\w>]")


def own_words(text: str, sender: str = "") -> str:
    """`sender` is a name. A message that only passes another on has that one's words."""
    lines = re.split(r"\r\n?|\n", text)
    own, stop = _above_the_original(lines, 0)
    if not any(map(str.strip, own)):
        body = next((at for at in range(stop + 2, len(lines)) if not lines[at].strip()), len(lines))
        own = _above_the_original(lines, body)[0] if _is_forward(lines[stop : stop + 12]) else []
    own = without_formalities(own, sender)
    return re.sub(r"\n{3,}", "\n\n", "\n".join(map(str.rstrip, own))).strip()


def _is_forward(lines: list[str]) -> bool:
    start = "\n".join(line[:LONGEST_MARK] for line in lines)
    return bool(re.search(r"(?i)forwarded|weitergeleitet|transféré|reenviado|: fwd?:", start))


def _above_the_original(lines: list[str], first: int) -> tuple[list[str], int]:
    """The lines that are not quoted, and where an earlier message follows without marks."""
    own, has_written, resumed = list[str](), False, first
    for at in range(first, len(lines)):
        line = lines[at]
        if at < resumed:
            continue
        if _is_escaped(lines, at):
            line = line[1:]
        elif _QUOTED.match(line) or _has_spilled(lines, at):
            line = ""
        elif line.strip() and len(line) <= LONGEST_MARK:
            if _opens_the_original(lines, at):
                return own, at
            if attribution := _attribution(lines, at):
                stop, whole = at + len(attribution), " ".join(attribution)
                is_marked = _QUOTED.match(next(filter(_WORD.search, lines[stop : stop + 5]), ">"))
                is_sure = all(sign.search(whole) for sign in (_WROTE, _DATED))
                if is_marked or (is_sure and _OPENS_ATTRIBUTION.match(whole)):
                    if has_written and not is_marked:  # Otherwise the answer lies somewhere below.
                        return own, at
                    resumed = stop
                    continue
        own.append(line)
        has_written |= bool(line.strip())
    return own, len(lines)


def _is_escaped(lines: list[str], at: int) -> bool:
    """An mbox puts the mark of quotation before any line that begins with "From"."""
    neighbours = lines[max(at - 1, 0) : at] + lines[at + 1 : at + 2]
    return lines[at].startswith(">From ") and not any(map(_QUOTED.match, neighbours))


def _has_spilled(lines: list[str], at: int) -> bool:
    """Whether it is the end of the quoted line above, which wrapping has left without a mark."""
    if not 0 < at < len(lines) - 1 or not all(map(_QUOTED.match, (lines[at - 1], lines[at + 1]))):
        return False
    above, words = lines[at - 1].rstrip(), lines[at].split()
    if not words or above.endswith((".", "?", "!", ":")):
        return False
    is_full = len(above) + 1 + len(words[0]) > _NARROWEST_WRAP
    return is_full and (len(words) <= 2 or not words[0][0].isupper())


def _attribution(lines: list[str], at: int) -> list[str]:
    """The lines of one that starts here, as in "On Monday, Ann wrote:"."""
    is_opened = _OPENS_ATTRIBUTION.match(lines[at]) and _DATED.search(lines[at])
    found = list[str]()
    for line in lines[at : at + (_ATTRIBUTION_LINES if is_opened else 1)]:
        if not line.strip() or len(line) > LONGEST_MARK:
            break
        found.append(line)
        if line.rstrip().endswith((":", "\uff1a")):
            whole = " ".join(found)
            return found if _WROTE.search(whole) or re.search(r"\d:\d\d|\w@\w", whole) else []
    return []


def _opens_the_original(lines: list[str], at: int) -> bool:
    """Outlook and forwards put the earlier message's headers above it, often under a divider."""
    if _ORIGINAL.fullmatch(lines[at]):
        return not _QUOTED.match(next(filter(str.strip, lines[at + 1 : at + 4]), ""))
    has_divider = bool(_DIVIDER.fullmatch(lines[at]))
    if not has_divider and not _FROM.match(lines[at]):
        return False
    block = [line[:LONGEST_MARK] for line in lines[at + has_divider : at + 9] if line.strip()][:5]
    fields = [line for line in block if _FIELD.match(line)]
    is_header = len(fields) >= 3 and fields[0] == block[0] and any(map(_FROM.match, fields))
    return is_header and any(map(_DATED.search, fields))
