"""What reading has left out. Tasks count it, and the user is told once."""

from collections import Counter
from dataclasses import dataclass, field
from enum import Enum

from noisyor.progress import Progress

_MOST_NAMED = 5


class Omission(Enum):
    """Each is the start of a sentence, to which the count and the first few places are added."""

    NO_TEXT = "Files that hold no text, such as scans without OCR, count as empty documents"
    PASSWORD = "Files that need a password count as empty documents"
    GARBLED = (
        "PDFs whose words come out backwards or in pieces, as Arabic often does, are better "
        "given as Word or text files"
    )
    OTHER_FILES = "Files of another kind are left out"
    MEDIA = "Pictures, sound and video are left out"
    NO_BODY = "Messages with no text that can be read, such as encrypted ones, count as empty"
    UNDECODED = (
        "Messages that are not in the encoding that they state, or that --encoding gives where "
        "they state none, have lost some characters"
    )
    BAD_CUES = "Cues whose times cannot be read are left out"
    PREAMBLE = "Lines above a chat's first message are left out"
    ERROR_CELLS = "Cells that show an error, such as #NAME?, count as blank"
    NOTICES = "The chat's own notices, such as that someone has joined, are left out"
    PLACEHOLDERS = 'Messages that the phone wrote, such as "Media omitted", count as empty'


@dataclass
class Omissions:
    counts: Counter[Omission] = field(default_factory=Counter)
    places: dict[Omission, list[str]] = field(default_factory=dict)

    def add(self, kind: Omission, *places: str, count: int = 1) -> None:
        self.counts[kind] += count
        named = dict.fromkeys([*self.places.get(kind, ()), *places])
        self.places[kind] = list(named)[: _MOST_NAMED + 1]

    def update(self, other: "Omissions") -> None:
        for kind, count in other.counts.items():
            self.add(kind, *other.places[kind], count=count)

    def report(self, progress: Progress) -> None:
        for kind, count in self.counts.items():
            places = self.places[kind]
            named = "; ".join(places[:_MOST_NAMED]) + "; ..." * (len(places) > _MOST_NAMED)
            is_usual = kind in (Omission.NOTICES, Omission.PLACEHOLDERS)
            tell = progress.note if is_usual else progress.warn
            tell(f"{kind.value} ({count:,}): {named}.")
