"""A report as one HTML page that needs nothing else."""

from showtell.assets.report_page.render import render_page

__all__ = ["render_page"]
