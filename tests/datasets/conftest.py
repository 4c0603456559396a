import pytest
import requests


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """An empty download cache, on a machine that can reach nothing but itself."""
    get = requests.get

    def local_only(address, **options):
        if not address.startswith("http://127.0.0.1:"):
            raise requests.ConnectionError("no route to host")
        return get(address, **options)

    folder = tmp_path / "cache"
    folder.mkdir()
    monkeypatch.setenv("CELLSTORY_DATA", str(folder))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(requests, "get", local_only)
    return folder
