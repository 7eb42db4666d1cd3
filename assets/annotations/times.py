"""Times as people type them."""

import re

_CLOCK = re.compile(r"(?:(\d+):(?=[0-5]?\d:))?(\d+):([0-5]?\d(?:[.,]\d+)?)")
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d{1,2})?")
_GROUPED = re.compile(r"(\d{1,3})(?:,(\d{3})\.|\.(\d{3}),|[\s'’](\d{3})(?:[.,]|$))(\d*)")


def parse_seconds(text: str, comma_may_group: bool = False) -> float:
    """Reads 75.5, 75,5, 75.5 s, 1:15.5 and 0:01:15,5. `comma_may_group` makes 1,234 ambiguous."""
    value = re.sub(r"\s*(s|secs?|seconds?)$", "", text.strip().lower())
    if clock := _CLOCK.fullmatch(value):
        hours, minutes, seconds = clock.groups("0")
        return round(int(hours) * 3600 + int(minutes) * 60 + float(seconds.replace(",", ".")), 6)
    if grouped := _GROUPED.fullmatch(value):
        *whole, fraction = grouped.groups("")
        return float(f"{''.join(whole)}.{fraction}")
    if comma_may_group and re.fullmatch(r"[1-9]\d?,\d{3}", value):
        raise ValueError(
            f"{text!r} is ambiguous: write {value.replace(',', '')} or {value.replace(',', '.')}"
        )
    if _NUMBER.fullmatch(value):
        return float(value.replace(",", "."))
    raise ValueError(f"{text!r} is not a time: write seconds (75.5), mm:ss (1:15.5) or h:mm:ss")
