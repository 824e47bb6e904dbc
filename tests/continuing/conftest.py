import pytest

from support.agents import MockModel


@pytest.fixture
def model():
    with MockModel() as model:
        yield model
        model.shutdown()
