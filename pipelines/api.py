"""What other Python programs may rely on. docs/python.md describes it."""

from showtell.assets.errors import ShowtellError
from showtell.assets.grounding.standalone import MomentFinder, Span
from showtell.assets.objects.finder import Detection, Label, ObjectFinder
from showtell.assets.project import Project
from showtell.assets.search.moments import MomentSearch
from showtell.assets.search.ranking import Moment

__all__ = [
    "Detection",
    "Label",
    "Moment",
    "MomentFinder",
    "MomentSearch",
    "ObjectFinder",
    "Project",
    "ShowtellError",
    "Span",
]
