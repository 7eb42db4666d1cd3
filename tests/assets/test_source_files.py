import os

import pytest

from showtell.assets.errors import ShowtellError
from showtell.assets.fingerprints import fingerprint
from showtell.assets.narration.stage import caption_file
from showtell.assets.project import Project
from showtell.assets.settings.file import save_settings


@pytest.mark.parametrize(
    ("name", "ask"),
    [
        ("showtell.toml", Project.open),
        ("showtell.toml", lambda folder: save_settings(folder, {"narration.asr": "off"})),
        ("caption.json", lambda folder: caption_file(Project.open(folder))),
        ("a.srt", lambda folder: fingerprint(folder / "videos")),
    ],
)
def test_a_file_that_cannot_be_looked_at_is_not_taken_for_absent(project, monkeypatch, name, ask):
    def refuse(path, *more, **options):
        if str(path).endswith(name):
            raise PermissionError(13, "Permission denied", str(path))
        return stat(path, *more, **options)

    stat = os.stat
    monkeypatch.setattr(os, "stat", refuse)
    with pytest.raises((PermissionError, ShowtellError), match="Permission denied"):
        ask(project)
