"""A message without its greeting, its signature, and what a mail program or a list has added."""

import re
from itertools import takewhile

LONGEST_MARK = 250  # In characters. A longer line is no greeting, name or header.
_FOOTER_LINES = 15
_LONGEST_ENDING = 40  # In lines, of a signature with its disclaimer.
_MOST_WORDS_IN_A_NAME = 6  # With its titles.
_REMOVED_PART = re.compile(
    r"\[\[(?:alternative \w+ version deleted|elided \w+ spam)\]\]|\[(?:cid|image):[^\]]{0,200}\]"
    r"|\[Non-text portions of this message have been removed\]|data:image/\w+;base64,[\w+/=]*+"
)
_RULE = re.compile(r"\s*[-_=*~#]{15,}\s*")
_LIST_FOOTER = re.compile(r"mailing list|listinfo|unsubscribe", re.IGNORECASE)
_ENDING = re.compile(
    r"-+ next part -+|-----BEGIN PGP SIGNATURE-----|An? [\w -]{1,50} was scrubbed\.\.\."
    r"|(?:Sent from (?:my|Mail for|Outlook|Yahoo)|Get Outlook for|Envoy. de mon|Enviado (?:desde mi"
    r"|do meu)|Inviato da|Verstuurd vanaf mijn) [^.,]{1,45}\.?|Von meinem .{1,30} gesendet\.?"
    r"|You received this message because you are subscribed .*|To unsubscribe (?:from|send) .*"
    r"|https?://\S+/listinfo/\S+|(?i:(?:confidentiality notice|disclaimer):.*)"
)
_DISCLAIMER = re.compile(
    r"this (?:e-?mail|message|communication)\b.{0,80}\b(?:is|are|be|contains?) (?:strictly )?"
    r"(?:confidential|privileged|intended (?:only|solely))|you are not (?:the|an) intended recip"
    r"|received this (?:e-?mail|message|communication|transmission) (?:in error|by mistake)",
    re.IGNORECASE,
)
_THANKS = r"(?:many )?(?:thanks|thank you)(?: again| all| a lot| (?:very|so) much)?(?: in advance)?"
_WISHES = (
    r"(?:with |(?:many )?thanks(?: and| &|,) )?(?:best|(?:kind|warm)(?:est)?)? ?(?:regards|wishes)"
    r"|(?:all the |very )?best|br|rgds|cheers|greetings|hth|hope (?:this|that|it) helps"
    r"|have a (?:nice|good|great) (?:day|weekend)"
    r"|(?:yours )?(?:sincerely|faithfully|truly)|yours|(?:mit freundlichen|viele|beste|liebe"
    r"|herzliche|freundliche) gr(?:ü|ue)(?:ß|ss)en?|gruß|mfg|(?:bien )?cordialement"
    r"|(?:un )?saludos?(?: cordiales)?|atentamente|atenciosamente|(?:cordiali|distinti) saluti"
    r"|met vriendelijke groet(?:en)?|med vänlig hälsning|mvh|pozdrawiam|с уважением"
)
_FAREWELL = re.compile(rf"(?:({_WISHES})|{_THANKS})\b([,.!]*)\s*", re.IGNORECASE)
_GREETING = re.compile(
    r"(?:hi|hello|hey|dear|greetings|good (?:morning|afternoon|evening|day)|hallo|liebe[rs]?"
    r"|sehr geehrter?|bonjour|salut|ch[eè]re?s?|hola|estimad[oa]s?|olá|prezad[oa]s?|ciao|gentile"
    r"|buongiorno|hej|hoi|привет|здравствуйте|добрый день)\b,?([^,:!?]{0,50})([,:!]?)",
    re.IGNORECASE,
)
_POSTSCRIPT = re.compile(r"\s*P\.? ?S\b", re.IGNORECASE)
_CONTACT = re.compile(r"@|://|www\.|\w\.(?:com|org|net|edu|gov|[a-z]{2})\b(?!\()")
_NAME = re.compile(r"[^\W\d_]{2,}")


def without_formalities(lines: list[str], sender: str) -> list[str]:
    """`sender` is a name. The first line that says anything always stays."""
    # Markdown, in which some lists' pages send mail, breaks a line with a backslash.
    lines = _above_the_footer([_REMOVED_PART.sub("", line).removesuffix("\\") for line in lines])
    names = set(_NAME.findall(sender.casefold()))
    lines = [part for line in _ungreeted(lines) for part in _apart_from_a_name(line, names)]
    return _unsigned(lines, names)


def _filled(lines: list[str]) -> list[int]:
    return [at for at, line in enumerate(lines) if line.strip()]


def _paragraph(lines: list[str], at: int) -> str:
    """Its start, on one line."""
    start = (line[: 8 * LONGEST_MARK].strip() for line in lines[at : at + _FOOTER_LINES])
    return " ".join(takewhile(bool, start))


def _ungreeted(lines: list[str]) -> list[str]:
    filled = _filled(lines)
    is_greeted = len(filled) > 1 and _is_greeting(lines[filled[0]].strip()[:LONGEST_MARK])
    return lines[filled[1] :] if is_greeted else lines


def _is_greeting(line: str) -> bool:
    """As "Dear list members," and "Bob," are, and "Hi my pump leaks" is not."""
    if not (found := _GREETING.fullmatch(line)):
        return line[-1] == "," and line[:-1].isalpha() and line.istitle()
    words = found[1].split()
    return bool(found[2] and len(words) <= 3) or sum(map(str.islower, words)) <= 1


def _above_the_footer(lines: list[str]) -> list[str]:
    filled = _filled(lines)
    for count, at in enumerate(filled):
        line, is_last = lines[at][:LONGEST_MARK], len(filled) - count <= _FOOTER_LINES
        if line == "-- " or (is_last and (line.strip() == "--" or _is_footer(lines, at))):
            return lines[:at]
        if (is_last or line[0] == "-") and _ENDING.fullmatch(line.strip()):
            return lines[:at]
        if count and len(filled) - count <= _LONGEST_ENDING and _is_disclaimer(lines, at):
            return lines[:at]
    return lines


def _is_footer(lines: list[str], at: int) -> bool:
    below = (line[:LONGEST_MARK] for line in lines[at + 1 : at + 5])
    return bool(_RULE.fullmatch(lines[at])) and any(map(_LIST_FOOTER.search, below))


def _is_disclaimer(lines: list[str], at: int) -> bool:
    """Whether a paragraph of one starts here."""
    if lines[at - 1].strip():
        return bool(_DISCLAIMER.match(lines[at].lstrip()))
    return bool(_DISCLAIMER.search(_paragraph(lines, at)))


def _apart_from_a_name(line: str, names: set[str]) -> list[str]:
    """As in "It works now. -- Ann Lee"."""
    said, dashes, name = line.rpartition("--")
    is_signed = said.strip() and len(name) < LONGEST_MARK and _is_sender(name.strip(), names)
    is_a_flag = name[:1].islower()
    return [said, "", dashes + name] if is_signed and not is_a_flag else [line]


def _unsigned(lines: list[str], names: set[str]) -> list[str]:
    """A signature starts near the end, at a farewell or at the sender's name."""
    filled = _filled(lines)
    texts = [lines[at].strip()[:LONGEST_MARK] for at in filled] + [""]
    for count in range(max(1, len(filled) - _LONGEST_ENDING), len(filled)):
        at, (above, line, below) = filled[count], texts[count - 1 : count + 2]
        is_apart = (
            not below or not lines[at - 1].strip() or above[-1] in ".?!" or _RULE.match(above)
        )
        if _is_farewell(line, below, names) or (is_apart and _is_sender(line, names)):
            added = (at for at in filled[count + 1 :] if _opens_a_postscript(lines, at))
            stop = filled[count - 1] if _RULE.fullmatch(above) else at
            return lines[:stop] + lines[next(added, len(lines)) :]
    return lines


def _opens_a_postscript(lines: list[str], at: int) -> bool:
    """Sentences and code are mostly in lower case, and titles and addresses are not."""
    if _POSTSCRIPT.match(lines[at]):
        return True
    tokens = _paragraph(lines, at).split() if not lines[at - 1].strip() else []
    words = _NAME.findall(" ".join(token for token in tokens if not _CONTACT.search(token)))
    n_small = sum(not word[0].isupper() for word in words)
    return n_small > max(_MOST_WORDS_IN_A_NAME, 0.7 * len(words))


def _is_farewell(line: str, below: str, names: set[str]) -> bool:
    """In any language, a few words and a comma above the sender's name are one."""
    is_short = len(line.split()) <= _MOST_WORDS_IN_A_NAME
    if is_short and line[0].isupper() and line[-1] == "," and _is_sender(below, names):
        return True
    if not (found := _FAREWELL.match(line)):
        return False
    if not (rest := line[found.end() :]):
        return not below or _is_name(below)
    # "Cheers, Mike" is signed with a nickname, but "Thanks, Bob" may open an answer.
    is_nickname = found[1] and found[2] and rest.istitle() and len(rest.split()) <= 2
    return bool(is_nickname) or _is_sender(rest, names)


def _is_sender(line: str, names: set[str]) -> bool:
    """Their name, which may have titles, or be cut short as "Chris" is."""
    words = _NAME.findall(line.casefold())
    if not words or not _is_name(line):
        return False
    if len(words) == 1:
        return any(name.startswith(words[0]) for name in names) and line.strip("-~/ .,").isalpha()
    has_only_titles = not any(map(str.islower, _NAME.findall(line)))
    return names >= {words[0], words[-1]} or (has_only_titles and len(names & set(words)) >= 2)


def _is_name(line: str) -> bool:
    words = _NAME.findall(line)
    is_phrase = len(words) > 2 and sum(word.islower() for word in words) > len(words) / 2
    return len(words) <= _MOST_WORDS_IN_A_NAME and not is_phrase and line[-1] not in "?!:"
