import pytest

from showtell.assets.errors import ShowtellError
from showtell.assets.project import Project
from showtell.assets.settings.file import save_settings
from showtell.pipelines.history import dagster_home, open_instance


def test_a_storage_that_cannot_be_opened_is_named_with_its_cause(tmp_path):
    save_settings(tmp_path, {})
    project = Project.open(tmp_path)
    (dagster_home(project) / "dagster.yaml").write_text("storage: {postgres: {postgres_url: {env: NOT_SET}}}")
    with pytest.raises(ShowtellError, match=r"(?s)dagster\.yaml sets it up.*(dagster_postgres|NOT_SET)"):
        open_instance(project, {})
