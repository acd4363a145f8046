from tests.streaming.conftest import pool  # noqa: F401
