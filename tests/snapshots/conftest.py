import pytest

from support import code


@pytest.fixture
def origin(tmp_path):
    return code.origin(tmp_path)


@pytest.fixture
def a(laptop, origin):
    return code.Desk(laptop, origin)


@pytest.fixture
def b(desktop, origin):
    return code.Desk(desktop, origin)
