"""Converts Python 2 source to a Python 3 syntax tree with the same line numbers."""

import ast
import re
from typing import Any

from mapmill_jobs.runtimes.languages.python2.incompatibilities import IncompatibilityError, list_future_features

# None of these adds a line. What other fixers would import, the launcher provides under its old name.
_FIXERS = "dict except exec has_key ne next nonzero numliterals paren print raise renames repr tuple_params"
# The launcher has a function for each of these methods and conversions.
_STRING_METHODS = {"format", "isspace", "lstrip", "rstrip", "split", "splitlines", "strip", "translate"}
_CONVERSIONS = {"float", "int", "long", "str"}
_STRING_PREFIX = re.compile("""[A-Za-z]*(?=["'])""")


def parse_python2(source: bytes) -> ast.Module:
    from fissix import pygram, refactor
    from fissix.pgen2 import parse, token, tokenize

    tool = refactor.RefactoringTool([f"fissix.fixes.fix_{name}" for name in _FIXERS.split()])
    text = source.decode("latin-1") + "\n"
    features = refactor._detect_future_features(text)
    if "print_function" in features:
        tool.driver.grammar = pygram.python_grammar_no_print_statement
    try:
        tree = tool.driver.parse_string(text)
    except parse.ParseError as error:
        raise _make_syntax_error(error.context[1][0]) from None
    except tokenize.TokenError as error:
        raise _make_syntax_error(error.args[1][0]) from None
    for leaf in tree.leaves():
        # Python 2 allows mixed tabs and spaces, with tab stops at multiples of 8.
        leaf.prefix = leaf.prefix.expandtabs(8)
        if leaf.type == token.INDENT:
            leaf.value = leaf.value.expandtabs(8)
        elif leaf.type == token.STRING:
            _convert_string_literal(leaf)
    tree.future_features = features
    tool.refactor_tree(tree, "<script>")
    return ast.parse(str(tree), "<script>")


def redirect_to_launcher(tree: ast.Module) -> ast.Module:
    """Replace the operations that behave differently on byte strings with calls to the launcher's helpers."""
    _LauncherRedirector(print_statement="print_function" not in list_future_features(tree)).visit(tree)
    import_index = 0 if ast.get_docstring(tree) is None else 1
    tree.body.insert(import_index, ast.ImportFrom("_python2", [ast.alias("*")], 0))
    return ast.fix_missing_locations(tree)


def _make_syntax_error(line: int) -> SyntaxError:
    return SyntaxError("invalid syntax", ("<script>", line, 0, None))


def _convert_string_literal(leaf: Any) -> None:
    prefix = match[0].lower() if (match := _STRING_PREFIX.match(leaf.value)) else ""
    if "f" in prefix:
        raise _make_syntax_error(leaf.lineno)
    if "u" in prefix or re.search(r"(?<!\\)(\\\\)*\\[uUN]", leaf.value):
        raise IncompatibilityError(leaf.lineno, "Python 3 has no separate `unicode` strings or escapes")
    if "b" in prefix:
        leaf.value = prefix.replace("b", "") + leaf.value[len(prefix) :]


class _LauncherRedirector(ast.NodeTransformer):
    def __init__(self, print_statement: bool) -> None:
        self._functions = {*_CONVERSIONS, "print"} if print_statement else _CONVERSIONS

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        match node.func:
            case ast.Name(name) if name in self._functions:
                node.func = _make_helper_name(name, node)
            case ast.Attribute(receiver, method) if method in _STRING_METHODS and not _has_separator(node):
                node.func = _make_helper_name(method, node)
                node.args.insert(0, receiver)
        match node:
            case ast.Call(ast.Name("map" | "imap") | ast.Attribute(attr="imap"), [ast.Name(name), *_]):
                node.args[0] = _make_helper_name(name, node) if name in _CONVERSIONS else node.args[0]
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        match node:
            case ast.Attribute(ast.Name("str"), method) if method in _STRING_METHODS:
                return _make_helper_name(method, node)
        return self.generic_visit(node)

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        match node:
            case ast.BinOp(ast.Constant(str()), ast.Mod()):
                return ast.copy_location(ast.Call(_make_helper_name("fill", node), [node.left, node.right], []), node)
        return node

    def visit_Import(self, node: ast.Import) -> ast.AST:
        for alias in node.names:
            if alias.name == "re":
                alias.name, alias.asname = "_python2_re", alias.asname or "re"
        return node

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.AST:
        if node.module == "__future__":
            return ast.copy_location(ast.Pass(), node)
        if node.module == "re":
            node.module = "_python2_re"
        return node


def _make_helper_name(name: str, location_node: ast.AST) -> ast.Name:
    return ast.copy_location(ast.Name(f"_py2_{name}", ast.Load()), location_node)


def _has_separator(call: ast.Call) -> bool:
    """`split("\\t")` and `strip(",")` mean the same in both versions."""
    match call:
        case ast.Call(ast.Attribute(attr="split" | "strip" | "lstrip" | "rstrip"), [ast.Constant(str()), *_]):
            return True
    return False
