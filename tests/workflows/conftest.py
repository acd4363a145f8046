import pytest

from tests.support.backend import Deployment
from tests.workflows.support import WorkflowHarness


@pytest.fixture(scope="session")
def shared_deployment(tmp_path_factory):
    """With `max_jobs=4`, workflows would starve their steps if they counted toward that limit."""
    with Deployment(tmp_path_factory.mktemp("workflows"), max_jobs=4) as deployment:
        deployment.start_worker().wait_until_ready()
        yield deployment


@pytest.fixture
def harness(shared_deployment):
    """A new user of a deployment that has a worker."""
    return WorkflowHarness(shared_deployment)
