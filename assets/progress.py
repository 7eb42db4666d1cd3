import time
from collections.abc import Callable, Iterable, Iterator

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

LINE_EVERY_S = 20

console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


def track[Item](
    items: Iterable[Item], title: str, total: int, log: Callable[[str], object] = lambda line: None
) -> Iterator[Item]:
    """A bar on a terminal. Logs, which cannot redraw one, get a line now and then."""
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    logged_at = time.monotonic()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        for done, item in enumerate(bar.track(items, total, description=title), 1):
            yield item
            if time.monotonic() - logged_at > LINE_EVERY_S:
                logged_at = time.monotonic()
                log(f"{title}: {done} of {total}")
                if not console.is_terminal:
                    console.print(f"{title}: {done} of {total}")
