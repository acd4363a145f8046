import re
from pathlib import Path

from mapmill_jobs.config.settings import Settings

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/settings.md").read_text()
DOCUMENTED = dict(re.findall(r"^\| `(MAPMILL_\w+)` \|([^|]*)\|", PAGE, re.MULTILINE))
# Variables that one mapmill process passes to another.
INTERNAL = {"MAPMILL_COMPLETE", "MAPMILL_INPUT_FORMAT", "MAPMILL_SCRIPT", "MAPMILL_SIGN_IN_CODE"}


def test_page_lists_exactly_the_existing_settings():
    names = {f"MAPMILL_{name.upper()}" for name in Settings.model_fields}
    for directory in ("clients", "common", "jobs", "service/mapmill_service", "storage"):
        for path in (ROOT / directory).rglob("*.p[sy]*"):
            if path.suffix != ".pyc":
                names.update(re.findall(r"MAPMILL_[A-Z_]*[A-Z]\b", path.read_text(encoding="utf-8")))
    assert set(DOCUMENTED) == names - INTERNAL


def test_documented_defaults_match_settings():
    defaults, checked = Settings(), 0
    for name, field in Settings.model_fields.items():
        if isinstance(field.default, int | float | str) and field.default != "":
            stated = DOCUMENTED[f"MAPMILL_{name.upper()}"].strip(" `")
            assert getattr(Settings(**{name: stated}), name) == getattr(defaults, name), name
            checked += 1
    assert checked
