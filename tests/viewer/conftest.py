import pytest

from support.browsers import open_page


@pytest.fixture(params=["chromium", pytest.param("firefox", marks=pytest.mark.firefox)])
def page(request, tmp_path):
    with open_page(request.param, tmp_path) as page:
        errors, requests = [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: requests.append(request.url))
        yield page
        assert errors == []
        assert all(url.startswith(("http://127.0.0.1:", "data:")) and ":9/" not in url for url in requests)
