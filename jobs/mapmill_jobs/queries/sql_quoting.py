"""Quoting functions. All user-supplied text in SQL must pass through them."""


def quote_literal(text: str | None) -> str:
    if text is None:
        return "NULL"
    # DuckDB's shell reads line by line, and drops or stops at these characters.
    quoted = "'" + text.replace("'", "''") + "'"
    if not any(character in text for character in "\0\r\n"):
        return quoted
    for character in "\0\r\n":
        quoted = quoted.replace(character, f"' || chr({ord(character)}) || '")
    return f"({quoted})"


def quote_identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
