"""What a query may ask. Checked before any model is loaded."""

from showtell.assets.errors import ShowtellError

MOST_CHARACTERS, MOST_MOMENTS = 1000, 1000


def check_query(text: str, count: int = 1) -> None:
    if not text.strip():
        raise ShowtellError("Say what to find: the text is empty.")
    if len(text) > MOST_CHARACTERS:
        raise ShowtellError(f"The text has {len(text)} characters, and the limit is {MOST_CHARACTERS}.")
    if any("\ud800" <= character <= "\udfff" for character in text):
        raise ShowtellError("The text is not valid Unicode.")
    if not 1 <= count <= MOST_MOMENTS:
        raise ShowtellError(f"The number of moments must be from 1 to {MOST_MOMENTS}.")
