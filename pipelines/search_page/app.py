"""What each address answers. docs/search-page.md lists them."""

import io
import json
import re
from collections.abc import Collection
from pathlib import Path

from anyio import from_thread
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from showtell.assets.errors import Damaged, ShowtellError
from showtell.assets.project import Project
from showtell.assets.report_page.render import MODELS
from showtell.assets.report_summary import PAGE
from showtell.pipelines.search_page import playback
from showtell.pipelines.search_page.guard import Guard
from showtell.pipelines.search_page.library import Libraries, Library, NotFound
from showtell.pipelines.search_page.pseudo_labels import PAGE_BOXES, pseudo_labels_of
from showtell.pipelines.search_page.searches import OPERANDS, Searches

STATIC = {file.name: file for file in (Path(__file__).parent / "static").iterdir()}
STATIC_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
TOP, MOST_RESULTS = 12, 200
CACHED = {"Cache-Control": "private, max-age=3600"}  # a video's id is a hash of its content
# A report's own policy admits its one style sheet, and no script.
REPORT_POLICY = {"Content-Security-Policy": "sandbox; frame-ancestors 'none'"}


def as_json(value: object, status: int = 200) -> Response:
    """In ASCII, since a message may hold a file name that is not valid Unicode."""
    return Response(json.dumps(value), status, media_type="application/json")


def as_error(request: Request, error: Exception) -> Response:
    status = 404 if isinstance(error, NotFound) else 500 if isinstance(error, Damaged | OSError) else 400
    return as_json({"error": str(error)}, status)


def number(request: Request, name: str, default: int, least: int = 0, most: int = 10**8) -> int:
    text = request.query_params.get(name, str(default))
    if not re.fullmatch("[0-9]{1,9}", text) or not least <= int(text) <= most:
        raise ShowtellError(f"{name} must be a whole number from {least} to {most:,}.")
    return int(text)


def static(request: Request) -> Response:
    if not (file := STATIC.get(request.path_params.get("name", "index.html"))):
        raise NotFound("There is no such file.")
    return Response(file.read_bytes(), media_type=STATIC_TYPES.get(file.suffix))


class Page:
    """Starlette runs each of these in a thread."""

    def __init__(self, project: Project) -> None:
        self.libraries, self.searches = Libraries(project), Searches(project)

    def overview(self, request: Request) -> Response:
        library = self.libraries.current()
        reports = {
            model: about["title"] for model, about in MODELS.items() if library.state(f"{model}_report")
        }
        size = {"videos": len(library.videos), "hours": library.hours}
        return as_json({"project": library.project.folder.name, "reports": reports} | size)

    def query(self, request: Request) -> tuple[Library, str, int, str | None]:
        """The library, the words, the number of results, and the path of the one video to search."""
        library, video = self.libraries.current(), request.query_params.get("video")
        text, top = request.query_params.get("q", "").strip(), number(request, "top", TOP, 1, MOST_RESULTS)
        return library, text, top, library.about(video)["video"] if video else None

    def moments(self, request: Request) -> Response:
        library, text, top, video = self.query(request)
        return as_json(self.searches.find_moments(library, text, top, video) | {"within": video})

    def objects(self, request: Request) -> Response:
        library, text, top, video = self.query(request)
        chosen = {role: request.query_params[role] for role in OPERANDS if request.query_params.get(role)}
        return as_json(self.searches.find_objects(library, text, chosen, top, video) | {"within": video})

    def description(self, request: Request) -> Response:
        return as_json(self.searches.describe(request.path_params["id"]))

    def labels(self, request: Request) -> Response:
        library = self.libraries.current()
        labels, page = pseudo_labels_of(library), number(request, "page", 1, least=1)
        classes = labels.classes()
        label = request.query_params.get("label") or (classes[0]["label"] if classes else None)
        results = labels.page(label, page) if label else []
        pages = -(-sum(labels.counts[label].values()) // PAGE_BOXES) if label else 0
        found = {"classes": classes, "label": label, "page": page, "pages": pages, "results": results}
        return as_json(found | {"notes": labels.notes + library.gaps_in("pseudo_boxes")})

    def report(self, request: Request) -> Response:
        model = request.path_params["model"]
        if model not in MODELS or not (result := self.libraries.current().report(model)):
            return Response(
                "There is no such report. `showtell run` makes both.", 404, media_type="text/plain"
            )
        return Response(result.read(PAGE), media_type="text/html", headers=REPORT_POLICY)

    def picture(self, request: Request) -> Response:
        library = self.libraries.holding(video := request.path_params["id"])
        read = library.frame if request.url.path.startswith("/frames/") else library.thumbnail
        return Response(read(video, number(request, "time_s", 0)), media_type="image/jpeg", headers=CACHED)

    def video(self, request: Request) -> Response:
        library = self.libraries.current()
        video = library.video(request.path_params["id"])
        if not (kind := playback.media_type(video)):
            return as_json({"error": "Browsers cannot play this format. Ask for a clip."}, 415)
        file = library.project.videos.open(video.file)
        return playback.in_ranges(file, video.file.size, request.headers.get("range", ""), kind)

    def clip(self, request: Request) -> Response:
        library = self.libraries.current()
        video, source = library.video(request.path_params["id"]), library.project.videos
        start_s, end_s = number(request, "start_s", 0), number(request, "end_s", 0)
        data = playback.clip(source, video, start_s, end_s, lambda: from_thread.run(request.is_disconnected))
        return playback.in_ranges(io.BytesIO(data), len(data), request.headers.get("range", ""), "video/mp4")


def create_app(page: Page, names: Collection[str] = (), shared: bool = False) -> Starlette:
    """`names` and `shared` are those of `Guard`."""
    routes = {
        "/": static,
        "/static/{name}": static,
        "/api/overview": page.overview,
        "/api/moments": page.moments,
        "/api/objects": page.objects,
        "/api/objects/{id}": page.description,
        "/api/labels": page.labels,
        "/reports/{model}": page.report,
        "/thumbnails/{id}": page.picture,
        "/frames/{id}": page.picture,
        "/videos/{id}": page.video,
        "/clips/{id}": page.clip,
    }
    return Starlette(
        routes=[Route(path, endpoint) for path, endpoint in routes.items()],
        middleware=[Middleware(Guard, names, shared)],
        exception_handlers={ShowtellError: as_error, OSError: as_error},
    )
