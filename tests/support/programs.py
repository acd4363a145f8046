"""Outside programs that tests need. A missing one skips the test, except where skips are forbidden."""

import os
import shutil

import pytest


def skip_or_fail(reason):
    if os.environ.get("MAPMILL_TEST_NO_SKIPS"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def require_program(program):
    return shutil.which(program) or skip_or_fail(f"{program} is not on the PATH")
