"""SQL templates with numbered placeholders."""

import re
from collections import Counter
from zlib import crc32

from mapmill_jobs.queries.limits import MAX_REPEATED_CHARACTERS

_PLACEHOLDER = re.compile(r"\$(\d+)")


def fill_template(template: str, *arguments: str) -> str:
    """Substitute `arguments` for $0, $1 and so on. `template` must not contain user-supplied text.

    A long argument is computed once and named, or nested calls would grow exponentially. That holds even if the
    template has it only once, because DuckDB repeats the arguments of macros and the bodies of lambdas.
    The same applies to a nondeterministic argument, and to a subquery, which is not allowed inside a lambda.
    """
    placeholder_counts = Counter(_PLACEHOLDER.findall(template))
    texts, bindings = list(arguments), {}
    for index, argument in enumerate(arguments):
        repeats = max(1, placeholder_counts[str(index)] - 1)
        if len(argument) * repeats > MAX_REPEATED_CHARACTERS or "(SELECT " in argument or "random()" in argument:
            texts[index] = f"v{crc32(argument.encode()):x}_{index}"
            bindings[texts[index]] = argument
    body = _PLACEHOLDER.sub(lambda placeholder: texts[int(placeholder[1])], template)
    return f"invoke(lambda {', '.join(bindings)}: {body}, {', '.join(bindings.values())})" if bindings else f"({body})"


def fill_if_long(template: str, subject: str, *others: str) -> str:
    """For CASE and IN, whose `subject` DuckDB repeats. `fill` would evaluate long branches that are not taken."""
    arguments = (subject, *others)
    if len(subject) > MAX_REPEATED_CHARACTERS:
        return fill_template(template, *arguments)
    return f"({_PLACEHOLDER.sub(lambda placeholder: arguments[int(placeholder[1])], template)})"


def fill_null_propagating(template: str, *arguments: str) -> str:
    """Like `fill_template`, but the result is NULL if any argument is NULL."""
    all_not_null = " AND ".join(f"${index} IS NOT NULL" for index in range(len(arguments)))
    return fill_template(f"CASE WHEN {all_not_null} THEN {template} END", *arguments)


def transform_list(items: str, body: str, name: str) -> str:
    return f"list_transform({items}, lambda {name}: {body})"


def bind_name(value: str, body: str, name: str) -> str:
    return f"invoke(lambda {name}: {body}, {value})"


def build_map(keys: str, values: str, *, last_wins: bool) -> str:
    """Drop NULL and duplicate keys, which DuckDB rejects."""
    position = "len($0) + 1 - list_position(list_reverse($0), k)" if last_wins else "list_position($0, k)"
    distinct = "list_filter($0, lambda k, n: k IS NOT NULL AND list_position($0, k) = n)"
    return fill_template(f"map({distinct}, list_transform({distinct}, lambda k: $1[{position}]))", keys, values)
