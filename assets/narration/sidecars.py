"""Chooses a video's subtitles: among the files beside it, and among the streams inside it."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Protocol

import pycountry

GENERIC = ("json", "csv")  # may not be a transcript at all, so any real subtitle format beats them
SUFFIXES = ("json3", "vtt", "srt", "ass", "ssa", *GENERIC)  # best first: json3 and WebVTT can time each word
_FLAGS = {"sdh", "cc", "default", "auto"}  # as in talk.en.sdh.srt; "forced" subtitles are not the narration


class SidecarIndex:
    """The subtitle files of one folder that are in the language, or that name none."""

    def __init__(self, names: Iterable[str], language: str) -> None:
        spellings = _spellings(language)
        self._best: dict[str, tuple[bool, tuple[int, int, int], str]] = {}  # stem -> (generic, rank, name)
        for name in names:
            stem, _, suffix = unicodedata.normalize("NFC", name).rpartition(".")
            if suffix.lower() not in SUFFIXES or name.lower().endswith(".info.json"):
                continue
            form = SUFFIXES.index(suffix.lower())
            # Stems may hold dots, so a file is offered under each reading of its name.
            self._offer(stem, (1, form, 0), name)
            stem, _, tag = stem.rpartition(".")
            if _primary(tag) in spellings:
                self._offer(stem, (0, form, tag.lower() != language.lower()), name)
            if tag.lower() in _FLAGS:
                self._offer(stem, (1, form, 1), name)
            if tag.lower() in (*_FLAGS, "hi"):  # "hearing impaired" after a language, but Hindi alone
                stem, _, tag = stem.rpartition(".")
                if _primary(tag) in spellings:
                    self._offer(stem, (0, form, 1 + (tag.lower() != language.lower())), name)

    def _offer(self, stem: str, rank: tuple[int, int, int], name: str) -> None:
        offer = (name.rpartition(".")[2].lower() in GENERIC, rank, name)
        self._best[stem] = min(offer, self._best.get(stem, offer))

    def find(self, video_name: str) -> str | None:
        name = unicodedata.normalize("NFC", video_name)  # macOS writes accents as separate characters
        offers = [self._best[stem] for stem in (name, name.rsplit(".", 1)[0]) if stem in self._best]
        return min(offers, key=lambda offer: offer[0])[2] if offers else None


class SubtitleStream(Protocol):
    @property
    def index(self) -> int: ...
    @property
    def language(self) -> str | None: ...
    @property
    def forced(self) -> bool: ...


def choose_stream[Stream: SubtitleStream](streams: Iterable[Stream], language: str) -> Stream | None:
    """The first stream in the language, or else the first that names none.

    A forced stream only translates signs and foreign speech, so it is never the narration.
    """
    usable = [stream for stream in streams if not stream.forced]
    for tags in (_spellings(language), {"", "und"}):
        if matching := [stream for stream in usable if _primary(stream.language or "") in tags]:
            return min(matching, key=lambda stream: stream.index)
    return None


def _primary(tag: str) -> str:
    return re.split("[-_]", tag.lower())[0]


def _spellings(language: str) -> set[str]:
    """For "de" or "de-AT": de, deu, ger and german."""
    code = _primary(language)
    entry = pycountry.languages.get(alpha_2=code) or pycountry.languages.get(alpha_3=code)
    return {getattr(entry, field, code).lower() for field in ("alpha_2", "alpha_3", "bibliographic", "name")}
