"""The limits on what a request may make the service parse, expand or match. docs/api.md lists them.

They apply to requests and to files that are parsed for one, never to a job or a schedule read from the database.
"""

# Request bodies and spec files. `MAX_FIELDS_BYTES` covers JSON, or all the fields of a form; files do not count.
MAX_FIELDS_BYTES = 16 << 20
MAX_FORM_PARTS = 100_000
MAX_SPEC_FILE_BYTES = 1 << 20
# In JSON, and in YAML once its aliases are expanded.
MAX_VALUES = 500_000
# Keys and values as written. The YAML parser is a hundred times slower than the JSON parser.
MAX_YAML_NODES = 30_000
MAX_NESTING_DEPTH = 40
# What YAML aliases, `${...}` references or the braces of one glob may expand to.
MAX_EXPANDED_CHARACTERS = 4_000_000

# Fields.
MAX_TEXT_CHARACTERS = 100_000
MAX_LIST_ITEMS = 100_000
MAX_MAPPING_ENTRIES = 5000
# A key has up to 1,024 bytes, and a glob may escape each of them.
MAX_PATH_CHARACTERS = 4096
MAX_REGEX_CHARACTERS = 20_000
MAX_GLOB_ALTERNATIVES = 10_000
MAX_COMMAND_REFERENCES = 1000

# Totals for one submit, over all the steps of a workflow and all the statements of a script.
MAX_INPUT_PATHS = 20_000
MAX_LISTED_ENTRIES = 5_000_000
MAX_GLOB_CPU_SECONDS = 3
# The secrets are compiled into a pattern wherever the job is shown.
MAX_SECRET_CHARACTERS = 100_000
MAX_TOTAL_STEPS = 5000
MAX_WORKFLOW_CHARACTERS = 8_000_000

# A page of designs ends early after this much parsing, or at `MAX_FIELDS_BYTES` of summaries.
MAX_PAGE_CPU_SECONDS = 1

# Error messages: the whole message, and one value that it quotes.
MAX_MESSAGE_CHARACTERS = 2000
MAX_QUOTED_CHARACTERS = 200


def abbreviate_text(text: str, max_characters: int = MAX_QUOTED_CHARACTERS) -> str:
    """Replace the middle of a longer `text` with an ellipsis. The end is kept, since a message ends in its fix."""
    if len(text) <= max_characters:
        return text
    kept_count = (max_characters - 3) // 2
    return f"{text[:kept_count]}...{text[-kept_count:]}"
