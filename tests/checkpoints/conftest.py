import pytest


@pytest.fixture(params=["local", "ram"])
def any_folder(request, tmp_path):
    return str(tmp_path) if request.param == "local" else f"ram://{tmp_path.name}"
