import pytest
from diagnosis.cases import settings_put_back


@pytest.fixture(autouse=True)
def _settings_are_put_back():
    with settings_put_back():
        yield
