"""One function per statement type, which parses the rest of the statement and updates the session."""
