"""Removes from captions what nobody said: tags, sound descriptions and speaker marks."""

import html
import re
import unicodedata

# Stands between the timed parts of a caption while it is cleaned, as "[Music playing]" can span two.
_JOINT = "\0"
_TAG = re.compile(
    r"<rt>[^<]*</rt>"  # a ruby annotation repeats its word
    r"|</?[A-Za-z][^<>\n]*>|<\d[\d:.,]*>"  # but not "2 < 3"
    r"|\{(?:\\|[A-Za-z]:)[^{}]*\}"  # ASS and MicroDVD overrides, which turn up in SRT
)
_BREAK = re.compile(r"<br */?>|\\N", re.IGNORECASE)
_ENTITY = re.compile(r"&(?:amp;)?(#?\w{1,32};)")  # some downloaders escape twice: "&amp;#39;"
_INVISIBLE = re.compile(
    r"[\0-\x08\x0e-\x1b\ud800-\udfff\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069\ufeff\xad]"
)
_SOUND_WORDS = "music|laugh|applau|chuckl|sigh|cough|inaudible|sizzl"
_NOT_SPEECH = re.compile(
    "|".join(
        [
            r"\[[^\[\]]*\]",
            r"[♪♫][^♪♫]*[♪♫]|[♪♫].*",  # lyrics
            # Round brackets and stars also hold speech: "add the stock (about a cup) and stir".
            r"^[-–—> \0]{0,8}(?:\([^()]*\)|\*[^*]*\*)(?=[ \0]*(?:$|[A-Z:(]))",
            rf"[(*](?=[^()*]{{0,30}}(?i:{_SOUND_WORDS}))[^()*]*[)*]",
            r"\([A-Z][A-Z \0]+\)",
        ]
    ),
    re.MULTILINE,
)
_CAPITAL_NAME = r"(?!(?:STEP|TIP|NOTE)\b)[A-Z][A-Z\d_.'#-]+(?:[ \0]+[A-Z\d_.'#-]+){0,2}[ \0]*:(?=[\s\0]|$)"
_SPEAKER = re.compile(
    rf">>+[-–— \0]{{0,8}}{_CAPITAL_NAME}"
    # "DR. LEE:", unless the speech is in capitals too, as in "REMEMBER: ADD SALT".
    rf"|^[-–— \0]{{0,8}}{_CAPITAL_NAME}(?!\s*+(?=.*[A-Z]{{3}})[^a-z\n]*$)"
    r"|>>+[ \0]*(?:[A-Z][\w.]*[ \0]*){1,2}:(?=[\s\0]|$)"  # ">> Ann:"
    r"|^[ \0]{0,8}(?=[A-Z])(?i:Speaker[ \0]*\d+|Narrator|Host|Chef|Man|Woman):"
    r"|>>+|^[ \0]{0,8}[-–—]+(?!\d)",
    re.MULTILINE,
)
# Where two words meet without a space: "salt/pepper", "onions,garlic", "tomatoes—and"; not "1,000" or "km/h".
_SEAM = re.compile(
    r"(?:(?<=[^\W\d][,;—–…])|(?<=[^\W\d]--)|(?<=[^\W\d]\.{3}))(?=[^\W\d])|(?<=[^\W\d]{3}/)(?=[^\W\d]{3})"
)
_ADDRESS = re.compile(r"\w\.\w+/")


def bracket_runs_on(caption: str, following: str) -> bool:
    """Whether a description such as "[Music playing]" opens in one caption and closes in the next."""
    return caption.rfind("[") > caption.rfind("]") and "]" in following.partition("[")[0]


def strip_tags(text: str) -> str:
    return _TAG.sub("", _BREAK.sub("\n", text)).replace("\\h", " ")


def speech_only(parts: list[str]) -> list[list[str]]:
    """The spoken tokens in each timed part of one caption."""
    plain = (_ENTITY.sub(lambda found: html.unescape("&" + found[1]), strip_tags(part)) for part in parts)
    text = unicodedata.normalize("NFC", _JOINT.join(_INVISIBLE.sub("", part) for part in plain))
    for pattern in (_NOT_SPEECH, _SPEAKER):
        text = pattern.sub(lambda found: " " + _JOINT * found[0].count(_JOINT), text)
    return [_tokens(part) for part in text.split(_JOINT)] if parts else []


def _tokens(text: str) -> list[str]:
    tokens: list[str] = []
    for token in text.split():
        if token.strip(".,;:!?…-–—"):
            tokens += [token] if _ADDRESS.search(token) else _SEAM.split(token)
        elif tokens:  # punctuation that stands alone, as in French, belongs to the word before it
            tokens[-1] += token.strip("-–—")
    return tokens
