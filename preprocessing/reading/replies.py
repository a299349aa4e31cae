"""A message without what it quotes, and without its signature.

The libraries for this cut at the first quotation, which loses every answer that is written below
or between the quoted lines, as it is on mailing lists.
"""

import re

_LONGEST_MARK = 250  # In characters. A longer line is always the sender's own.
_SIGNATURE_LINES = 15
_QUOTED = re.compile(r"\s{0,8}(?:>|[A-Z][A-Za-z]{0,11}>(?: |$)|\|(?: [^|]*+)?$)")
_WROTE = re.compile(
    r"\b(?:wrote|writes|said|schrieb|écrit|escribió|escreveu|scritto|schreef|skrev|kirjoitti"
    r"|napisał|pisze|napsal|yazdı|написал|пишет)|写道|寫道|작성|書きました"
)
_OPENS_ATTRIBUTION = re.compile(r"(?:On|Am|Le|El|Em|Il|Op|Den|Dne|W dniu|In article|At) ")
_DATED = re.compile(r"\d:\d\d|\d{4}|\d/\d\d|\w@\w")
_FROM = re.compile(
    r"\s*\*?(?:From|Von|De|Da|Van|Från|Fra|Od|От|От кого|Kimden|Lähettäjä|发件人|寄件者|差出人"
    r"|보낸 ?사람)\*? ?[:：]"
)
_FIELD = re.compile(r"\s*\*?\w[\w -]{0,20}\*? ?[:：]")
_DIVIDER = re.compile(r"\s*(?:[-_=]{2}.*[-_=]{2}|Begin forwarded message:)\s*")
_ORIGINAL = re.compile(r"\s*-{2,} ?(?:original message|ursprüngliche nachricht) ?-{2,}\s*", re.I)
_RULE = re.compile(r"\s*[-_=*~#]{15,}\s*")
_LIST_FOOTER = re.compile(r"mailing list|listinfo|unsubscribe", re.IGNORECASE)
_ENDING = re.compile(
    r"-+ next part -+|-----BEGIN PGP SIGNATURE-----"
    r"|(?:Sent from (?:my|Mail for|Outlook|Yahoo)|Get Outlook for|Envoyé de mon|Enviado (?:desde mi"
    r"|do meu)|Inviato da|Verstuurd vanaf mijn) [^.,]{1,45}\.?|Von meinem .{1,30} gesendet\.?"
    r"|You received this message because you are subscribed .*|To unsubscribe from .*"
    r"|https?://\S+/listinfo/\S+"
    r"|(?i:(?:confidentiality notice|disclaimer):.*|(?:the information (?:contained )?in )?this "
    r"(?:e-?mail|message|communication)\b.{0,80}\b(?:is|are|be|contains?) (?:strictly )?"
    r"(?:confidential|privileged|intended (?:only|solely)).*)"
)
_FAREWELL = re.compile(
    r"(?:(?:with |many |thanks(?: and| &|,) )?(?:best|(?:kind|warm)(?:est)?)? ?(?:regards|wishes)"
    r"|(?:all the |very )?best|br|rgds|cheers|(?:yours )?(?:sincerely|faithfully|truly)|yours"
    r"|(?:many )?thanks(?: again| in advance| a lot)?|thank you|(?:mit freundlichen|viele|beste"
    r"|liebe|herzliche|freundliche) gr(?:ü|ue)(?:ß|ss)en?|gruß|mfg|(?:bien )?cordialement"
    r"|(?:un )?saludos?(?: cordiales)?|atentamente|atenciosamente|(?:cordiali|distinti) saluti"
    r"|met vriendelijke groet(?:en)?|med vänlig hälsning|mvh|pozdrawiam|с уважением)[,.!]?",
    re.IGNORECASE,
)
_POSTSCRIPT = re.compile(r"\s*P\.? ?S\b", re.IGNORECASE)
_WORD = re.compile(r"[\w>]")
_NAME = re.compile(r"[^\W\d_]{2,}")
_MOST_WORDS_IN_A_NAME = 4


def own_words(text: str, sender: str = "") -> str:
    """`sender` is a name. A message that only passes another on has that one's words."""
    lines = re.split(r"\r\n?|\n", text)
    own, stop = _above_the_original(lines, 0)
    if not any(map(str.strip, own)):
        body = next((at for at in range(stop + 2, len(lines)) if not lines[at].strip()), len(lines))
        own = _above_the_original(lines, body)[0] if _is_forward(lines[stop : stop + 12]) else []
    own = _unsigned(_above_the_footer(own), set(_NAME.findall(sender.casefold())))
    return re.sub(r"\n{3,}", "\n\n", "\n".join(map(str.rstrip, own))).strip()


def _is_forward(lines: list[str]) -> bool:
    start = "\n".join(line[:_LONGEST_MARK] for line in lines)
    return bool(re.search(r"(?i)forwarded|weitergeleitet|transféré|reenviado|: fwd?:", start))


def _above_the_original(lines: list[str], first: int) -> tuple[list[str], int]:
    """The lines that are not quoted, and where an earlier message follows without marks."""
    own, has_written = list[str](), False
    for at in range(first, len(lines)):
        line = lines[at]
        has_written |= bool(own and own[-1].strip() and not _OPENS_ATTRIBUTION.match(own[-1]))
        if _is_escaped(lines, at):
            own.append(line[1:])
        elif _QUOTED.match(line):
            own += [""] * bool(own and own[-1])
        elif len(line) > _LONGEST_MARK or not line.strip():
            own.append(line)
        elif _opens_the_original(lines, at):
            return own, at
        elif _is_attribution(line, own[-1] if own else ""):
            if own and not _OPENS_ATTRIBUTION.match(line) and _OPENS_ATTRIBUTION.match(own[-1]):
                line = f"{own.pop()[:_LONGEST_MARK]} {line}"  # It was wrapped.
            following = next(filter(_WORD.search, lines[at + 1 : at + 6]), ">")
            if _QUOTED.match(following):
                continue
            if not (_WROTE.search(line) and _DATED.search(line) and _OPENS_ATTRIBUTION.match(line)):
                own.append(line)
            elif has_written:  # Otherwise the answer lies somewhere below.
                return own, at
        else:
            own.append(line)
    return own, len(lines)


def _is_escaped(lines: list[str], at: int) -> bool:
    """An mbox puts the mark of quotation before any line that begins with "From"."""
    neighbours = lines[max(at - 1, 0) : at] + lines[at + 1 : at + 2]
    return lines[at].startswith(">From ") and not any(map(_QUOTED.match, neighbours))


def _is_attribution(line: str, before: str) -> bool:
    """As in "On Monday, Ann wrote:"."""
    if not line.rstrip().endswith((":", "\uff1a")):
        return False
    both = f"{before[:_LONGEST_MARK]} {line}" if _OPENS_ATTRIBUTION.match(before) else line
    return bool(_WROTE.search(line) or re.search(r"\d:\d\d|\w@\w", both))


def _opens_the_original(lines: list[str], at: int) -> bool:
    """Outlook and forwards put the earlier message's headers above it, often under a divider."""
    if _ORIGINAL.fullmatch(lines[at]):
        return not _QUOTED.match(next(filter(str.strip, lines[at + 1 : at + 4]), ""))
    has_divider = bool(_DIVIDER.fullmatch(lines[at]))
    if not has_divider and not _FROM.match(lines[at]):
        return False
    block = [line[:_LONGEST_MARK] for line in lines[at + has_divider : at + 9] if line.strip()][:5]
    fields = [line for line in block if _FIELD.match(line)]
    is_header = len(fields) >= 3 and fields[0] == block[0] and any(map(_FROM.match, fields))
    return is_header and any(map(_DATED.search, fields))


def _above_the_footer(lines: list[str]) -> list[str]:
    """Without what a mail program or a list has added."""
    filled = [at for at, line in enumerate(lines) if line.strip()]
    for count, at in enumerate(filled):
        line, is_last = lines[at][:_LONGEST_MARK], len(filled) - count <= _SIGNATURE_LINES
        if line == "-- " or (is_last and (line.strip() == "--" or _is_footer(lines, at))):
            return lines[:at]
        if (is_last or line[0] == "-") and _ENDING.fullmatch(line.strip()):
            return lines[:at]
    return lines


def _unsigned(lines: list[str], names: set[str]) -> list[str]:
    """Up to a farewell, or to the sender's name, near the end. A postscript stays."""
    filled = [at for at, line in enumerate(lines) if line.strip()]
    for count in range(max(1, len(filled) - _SIGNATURE_LINES), len(filled)):
        at, rest = filled[count], [lines[at].strip() for at in filled[count + 1 :]]
        line = lines[at].strip()[:_LONGEST_MARK]
        words = _NAME.findall(line.casefold())
        is_apart = not rest or not lines[at - 1].strip()
        is_name = is_apart and words and names >= {words[0], words[-1]} and _is_name(line)
        if is_name or (_FAREWELL.fullmatch(line[:60]) and all(map(_is_name, rest[:1]))):
            added = (at for at in filled[count:] if _POSTSCRIPT.match(lines[at]))
            return lines[:at] + lines[next(added, len(lines)) :]
    return lines


def _is_footer(lines: list[str], at: int) -> bool:
    below = (line[:_LONGEST_MARK] for line in lines[at + 1 : at + 5])
    return bool(_RULE.fullmatch(lines[at])) and any(map(_LIST_FOOTER.search, below))


def _is_name(line: str) -> bool:
    words = _NAME.findall(line[:_LONGEST_MARK])
    is_phrase = len(words) > 2 and sum(word.islower() for word in words) > len(words) / 2
    return len(words) <= _MOST_WORDS_IN_A_NAME and not is_phrase and line[-1] not in "?!:"
