"""A released name or migration never changes. Additions pass."""

from pathlib import Path

import pytest

from tests.compatibility.public_names import COLLECTORS
from tests.compatibility.snapshots import RELEASES, list_releases

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("list_names", COLLECTORS, ids=lambda function: function.__name__)
def test_every_released_name_remains(service, list_names):
    service.http.get("/me")
    current_names = set(list_names(service, ROOT))
    for release in list_releases():
        released_names = (RELEASES / release / "names.txt").read_text(encoding="utf-8").splitlines()
        for surface in COLLECTORS[list_names]:
            expected_names = {name for name in released_names if name.startswith(f"{surface} ")}
            assert expected_names, f"{release} records no name of the surface {surface!r}"
            missing_names = "\n".join(sorted(expected_names - current_names))
            assert not missing_names, f"Released in {release}, and now changed or removed:\n{missing_names}"
