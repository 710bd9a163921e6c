import pytest
from training_sources import TableStorage


@pytest.fixture
def storage(request, tmp_path):
    return TableStorage(request.param, tmp_path)
