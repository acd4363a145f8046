"""Finds the constructs of a Python 2 script that would behave differently after conversion."""

import ast
import re
from collections.abc import Iterator

from mapmill_jobs.core.errors import MapmillError

# The modules, and the names in them, that behave the same in both versions or that the launcher emulates.
_COMPATIBLE_MODULES = {
    "__future__": "absolute_import|division|generators|nested_scopes|print_function|with_statement",
    "bisect": ".*",
    "collections": "Counter|OrderedDict|defaultdict|deque|namedtuple",
    "copy": ".*",
    "csv": "reader|writer|DictReader|DictWriter|Error|QUOTE_(ALL|MINIMAL|NONE)|field_size_limit|excel(_tab)?",
    "datetime": "date|datetime|time|timedelta",
    "fileinput": "input|lineno|isfirstline",
    "functools": "partial|reduce|wraps",
    "heapq": ".*",
    "itertools": ".*",
    "math": ".*",
    "operator": "itemgetter|attrgetter|add|sub|mul",
    "os": "environ|getenv|getcwd|linesep|listdir|path|sep",
    "os.path": ".*",
    "re": "compile|error|escape|find(all|iter)|match|search|split|subn?|[IMSX]|IGNORECASE|MULTILINE|DOTALL|VERBOSE",
    "string": "(ascii_)?(letters|lowercase|uppercase)|(hex|oct)?digits|maketrans|printable|punctuation|whitespace",
    "sys": "argv|exc_info|exit|maxint|maxsize|path|stderr|stdin|stdout",
    "time": "mktime|sleep|strftime|strptime|time|gmtime|localtime",
}
_CHANGED_BUILT_INS = """__import__ apply buffer bytearray bytes coerce compile complex eval exec execfile file
    input intern memoryview oct reload type unichr unicode"""
_BUILT_IN_REASONS = {
    "round": "`round` takes halves away from zero in Python 2, and to the even number in 3",
    "hash": "`hash` gives other numbers in Python 3",
    **{name: f"`{name}` works differently in Python 3" for name in _CHANGED_BUILT_INS.split()},
}
_CHANGED_METHODS = {"decode", "encode", "__hash__", "__cmp__", "__div__", "__getslice__", "__unicode__"}
_FLOAT_FUNCTIONS = {"float", "pow", "total_seconds", "time.time", "time.mktime"}
_FLOAT_REASON = "it makes a float, which Python 2 prints with 12 digits and Python 3 with up to 17"


class IncompatibilityError(MapmillError):
    def __init__(self, line: int, reason: str) -> None:
        super().__init__(line, reason)
        self.line = line
        self.reason = reason


def find_incompatibility(tree: ast.Module, shipped_modules: frozenset[str]) -> IncompatibilityError | None:
    """Return the first incompatibility in the file. `shipped_modules` are allowed: they are converted too."""
    incompatibilities = [
        *_check_imports(tree, shipped_modules),
        *_check_expressions(tree),
        *_check_comprehension_variables(tree),
    ]
    # Within a line, the float is the least likely cause of a wrong result, so report any other first.
    return min(
        incompatibilities,
        key=lambda incompatibility: (incompatibility.line, incompatibility.reason == _FLOAT_REASON),
        default=None,
    )


def list_imported_modules(tree: ast.Module) -> frozenset[str]:
    return frozenset(module for _, module, _, _ in _iter_imports(tree))


def list_future_features(tree: ast.Module) -> set[str]:
    return {name for _, module, name, _ in _iter_imports(tree) if module == "__future__"}


def _iter_imports(tree: ast.Module) -> Iterator[tuple[int, str, str, str]]:
    """Yield the line, the module, the imported name (or "") and the bound name of each import."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((node.lineno, alias.name, "", alias.asname or alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = "." * node.level + (node.module or "")
            yield from ((node.lineno, module, alias.name, alias.asname or alias.name) for alias in node.names)


def _check_imports(tree: ast.Module, shipped_modules: frozenset[str]) -> Iterator[IncompatibilityError]:
    references = [(line, module, name) for line, module, name, _ in _iter_imports(tree)]
    modules = {bound_name: module for _, module, name, bound_name in _iter_imports(tree) if not name}
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(ast.Name(bound_name), name) if bound_name in modules:
                references.append((node.lineno, modules[bound_name], name))
    for line, module, name in references:
        if module in shipped_modules:
            continue
        if module not in _COMPATIBLE_MODULES:
            yield IncompatibilityError(line, f"the module `{module}` is not known to work alike in Python 3")
        elif name == "*" or (name and not re.fullmatch(_COMPATIBLE_MODULES[module], name)):
            yield IncompatibilityError(line, f"`{module}.{name}` is not known to work alike in Python 3")


def _check_expressions(tree: ast.Module) -> Iterator[IncompatibilityError]:
    true_division = "division" in list_future_features(tree)
    imported = {bound_name: f"{module}.{name}".rstrip(".") for _, module, name, bound_name in _iter_imports(tree)}
    nodes = list(ast.walk(tree))
    defined_names = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    defined_names |= {n.arg for n in nodes if isinstance(n, ast.arg)}
    defined_names |= {n.name for n in nodes if isinstance(n, ast.FunctionDef)}
    unprinted_nodes = {part for node in nodes for part in _iter_unprinted_operands(node)}
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    for node in nodes:
        line = getattr(node, "lineno", 1)
        match node:
            case ast.BinOp(op=ast.Div()) | ast.AugAssign(op=ast.Div()) if not true_division:
                yield IncompatibilityError(line, "`/` rounds down between whole numbers in Python 2, but not in 3")
            case ast.Constant(str(text)) if not text.isascii() and node not in docstrings:
                yield IncompatibilityError(line, "a non-ASCII literal is bytes in Python 2, but characters in 3")
            case ast.Name(name, ast.Load()) if name in _BUILT_IN_REASONS and name not in defined_names:
                yield IncompatibilityError(line, _BUILT_IN_REASONS[name])
            case ast.Attribute(attr=name) | ast.FunctionDef(name=name) if name in _CHANGED_METHODS:
                yield IncompatibilityError(line, f"`{name}` works differently in Python 3")
            case ast.keyword("cmp") | ast.Call(ast.Attribute(attr="sort"), [_, *_]):
                yield IncompatibilityError(line, "Python 3 cannot sort by a comparing function")
            case ast.Call(ast.Name("sorted"), [_, _, *_]):
                yield IncompatibilityError(line, "Python 3 cannot sort by a comparing function")
        if node not in unprinted_nodes and _may_produce_float(node, imported):
            yield IncompatibilityError(line, _FLOAT_REASON)


def _may_produce_float(node: ast.AST, imported: dict[str, str]) -> bool:
    match node:
        case ast.Constant(float() | complex()) | ast.BinOp(op=ast.Div()) | ast.AugAssign(op=ast.Div()):
            return True
        case ast.BinOp(op=ast.Pow(), right=exponent) | ast.AugAssign(op=ast.Pow(), value=exponent):
            return not isinstance(exponent, ast.Constant)
        case ast.Attribute(ast.Name(owner), name) if owner in imported:
            name = f"{imported[owner]}.{name}"
        case ast.Attribute(attr=name):
            pass
        case ast.Name(name, ast.Load()):
            name = imported.get(name, name)
        case _:
            return False
    return name in _FLOAT_FUNCTIONS or name.startswith("math.")


def _iter_unprinted_operands(node: ast.AST) -> Iterator[ast.AST]:
    """Yield the arithmetic inside a comparison or `int(...)`, whose floats are never printed."""
    match node:
        case ast.Compare(left, _, comparators):
            pending = [left, *comparators]
        case ast.Call(ast.Name("int" | "long") | ast.Attribute(attr="sleep"), arguments):
            pending = list(arguments)
        case _:
            return
    while pending:
        yield (part := pending.pop())
        match part:
            case ast.BinOp(left, operator, right) if not isinstance(operator, ast.Mod):
                pending += (left, right)
            case ast.UnaryOp(operand=operand):
                pending.append(operand)
            case ast.Call(ast.Name("float") | ast.Attribute(ast.Name("math" | "time")) as function, arguments):
                pending += (function, *arguments)


def _check_comprehension_variables(tree: ast.Module) -> Iterator[IncompatibilityError]:
    """In Python 2 a list comprehension's variable outlives it."""
    for scope in ast.walk(tree):
        if isinstance(scope, ast.Module | ast.FunctionDef):
            leaked: set[str] = set()
            for statement in scope.body:
                yield from _find_leaked_reads(statement, leaked)


def _find_leaked_reads(node: ast.AST, leaked: set[str]) -> Iterator[IncompatibilityError]:
    match node:
        case ast.ListComp(generators=loops):
            names = (part for loop in loops for part in ast.walk(loop.target))
            leaked.update(name.id for name in names if isinstance(name, ast.Name))
        case ast.Name(name, ast.Load()) if name in leaked:
            yield IncompatibilityError(
                node.lineno, f"`{name}` keeps its value from a list comprehension only in Python 2"
            )
        case ast.Name(name):
            leaked.discard(name)
        case ast.FunctionDef() | ast.Lambda() | ast.GeneratorExp() | ast.SetComp() | ast.DictComp():
            pass
        case ast.Assign(targets, value):
            for part in (value, *targets):
                yield from _find_leaked_reads(part, leaked)
        case ast.For(target, source, body, else_body):
            for step in (source, target, *body, *else_body):
                yield from _find_leaked_reads(step, leaked)
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _find_leaked_reads(child, leaked)
