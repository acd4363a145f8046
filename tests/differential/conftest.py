from contextlib import closing

import pytest

from tests.differential.engines import Hadoop, Mapmill
from tests.support.programs import require_program


@pytest.fixture(scope="session")
def hadoop(tmp_path_factory):
    for program in ("java", "mvn", "perl"):
        require_program(program)
    with closing(Hadoop(tmp_path_factory.mktemp("hadoop"))) as engine:
        yield engine


@pytest.fixture
def mapmill():
    return Mapmill()
