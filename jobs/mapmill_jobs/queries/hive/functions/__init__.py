"""Hive's built-in functions. Each compiles its argument Values to a result Value."""

from mapmill_jobs.queries.hive.functions import collections, conditions, dates, json_paths, numbers, scalar, strings
from mapmill_jobs.queries.hive.functions.arguments import Function

# Scalar functions, as opposed to aggregates.
FUNCTIONS: dict[str, Function] = {
    name: function
    for module in (scalar, conditions, numbers, strings, json_paths, dates, collections)
    for name, function in module.FUNCTIONS.items()
}
