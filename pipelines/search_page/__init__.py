"""The page that `showtell serve` opens: a Starlette app, and plain files for the browser in static/."""
