"""The service log: one JSON object per line, on standard error."""

import json
import logging
from datetime import UTC, datetime

from mapmill_jobs.config.settings import Settings

_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime"}


class JsonFormatter(logging.Formatter):
    """Each entry of `extra`, such as `job` or `request`, becomes a field."""

    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **{name: value for name, value in vars(record).items() if name not in _STANDARD_FIELDS},
        }
        if record.exc_info:
            fields["exception"] = self.formatException(record.exc_info)
        # The output is escaped to ASCII, so user text cannot inject a line or a terminal control sequence.
        return json.dumps(fields, default=str)


def set_up_logging(settings: Settings) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    # Libraries log at WARNING: at lower levels, some log whole requests with their credentials.
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    for package in ("mapmill_jobs", "mapmill_service", "mapmill_storage"):
        logging.getLogger(package).setLevel(settings.log_level.upper())
