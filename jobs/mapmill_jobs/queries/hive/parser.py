"""sqlglot's Hive parser, for queries and expressions, with a cursor over its tokens for the other statements."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, TypeVar

from sqlglot import exp
from sqlglot.dialects.hive import Hive
from sqlglot.errors import ParseError, TokenError
from sqlglot.parser import Parser as BaseParser
from sqlglot.parsers.hive import HiveParser
from sqlglot.tokenizer_core import Token, TokenType

from mapmill_jobs.queries.hive.errors import HiveCompileError

T = TypeVar("T")
Node = TypeVar("Node", bound=exp.Expr)

_QUOTED = (TokenType.STRING, TokenType.IDENTIFIER)
_DEPTHS = {TokenType.L_PAREN: 1, TokenType.R_PAREN: -1}


class _Tokenizer(Hive.Tokenizer):
    # Otherwise everything after SHOW would be one token.
    COMMANDS: ClassVar[set[TokenType]] = set()


class StatementParser(HiveParser):
    # Every call stays a name with arguments, and is not rewritten as some other dialect's function.
    FUNCTIONS: ClassVar[dict[str, Any]] = {}
    FUNCTION_PARSERS: ClassVar[dict[str, Any]] = {
        name: HiveParser.FUNCTION_PARSERS[name] for name in ("CAST", "EXTRACT")
    }
    NO_PAREN_FUNCTION_PARSERS: ClassVar[dict[str, Any]] = {
        name: HiveParser.NO_PAREN_FUNCTION_PARSERS[name] for name in ("CASE", "TRANSFORM")
    }
    NO_PAREN_FUNCTIONS: ClassVar[dict[TokenType, Any]] = {
        token_type: HiveParser.NO_PAREN_FUNCTIONS[token_type]
        for token_type in (TokenType.CURRENT_DATE, TokenType.CURRENT_TIMESTAMP)
    }
    STATEMENT_PARSERS: ClassVar[dict[TokenType, Any]] = {}
    ARRAY_CONSTRUCTORS: ClassVar[dict[str, Any]] = {}
    LAMBDAS: ClassVar[dict[TokenType, Any]] = {}

    def __init__(self, text: str, nulls_last: bool = False) -> None:
        """`nulls_last` is the setting hive.default.nulls.last: NULL sorts as the greatest value."""
        super().__init__(dialect="hive")
        self.dialect.NULL_ORDERING = "nulls_are_large" if nulls_last else "nulls_are_small"
        tokenizer = _Tokenizer(dialect="hive")
        try:
            tokens = tokenizer.tokenize(text)
        except TokenError:
            tokenized_length = tokenizer.tokens[-1].end + 1 if tokenizer.tokens else 0
            start = len(text) - len(text[tokenized_length:].lstrip())
            raise HiveCompileError("This cannot be parsed. Is a quote left open?", start) from None
        self.sql, self._tokens = text, _rewrite_map_reduce_tokens(tokens)
        self._tokens_size = len(self._tokens)
        self._advance(0)

    @property
    def position(self) -> int:
        return self._curr.start if self._curr else len(self.sql.rstrip())

    @property
    def is_at_string(self) -> bool:
        return self._curr.token_type == TokenType.STRING

    def accept_phrase(self, phrase: str) -> bool:
        """Consume the keywords or symbol in `phrase` if they come next, and return whether they did."""
        words, count = list[str](), 0
        for token in self._tokens[self._index : self._index + len(phrase.split())]:
            if token.token_type in _QUOTED or len(words) >= len(phrase.split()):
                break
            words, count = words + token.text.upper().split(), count + 1
        if is_match := words == phrase.split():
            self._advance(count)
        return is_match

    def peek_phrase(self, *phrases: str) -> bool:
        index = self._index
        is_match = any(map(self.accept_phrase, phrases))
        self._retreat(index)
        return is_match

    def expect_phrase(self, phrase: str) -> None:
        if not self.accept_phrase(phrase):
            raise self.build_expected_error(phrase if phrase[0].isalpha() else repr(phrase))

    def build_expected_error(self, description: str) -> HiveCompileError:
        actual = f"{self._curr.text[:40]!r}" if self._curr else "the end of the statement"
        return HiveCompileError(f"Expected {description}, but found {actual}.", self.position)

    def expect_end(self) -> None:
        if self._curr:
            rest = " ".join(self.sql[self.position :][:200].split()[:4])
            raise HiveCompileError(
                f"{rest!r} is not supported here. Or is a semicolon or a comma missing?", self.position
            )

    def parse_name(self) -> str:
        if self._curr.token_type == TokenType.STRING or not re.fullmatch(r"\w+", self._curr.text if self._curr else ""):
            raise self.build_expected_error("a name of letters, digits and underscores")
        self._advance()
        return self._prev.text.lower()

    def parse_table_name(self) -> str:
        name = self.parse_name()
        return f"{name}.{self.parse_name()}" if self.accept_phrase(".") else name

    def parse_string(self) -> str:
        if not self._match(TokenType.STRING):
            raise self.build_expected_error("a string literal")
        return self._prev.text

    def parse_list(self, parse_item: Callable[[], T]) -> list[T]:
        items = [parse_item()]
        while self.accept_phrase(","):
            items.append(parse_item())
        return items

    def parse_parenthesized_list(self, parse_item: Callable[[], T]) -> list[T]:
        self.expect_phrase("(")
        items = self.parse_list(parse_item)
        self.expect_phrase(")")
        return items

    def parse_properties(self) -> dict[str, str]:
        def parse_pair() -> tuple[str, str]:
            name = self.parse_string()
            self.expect_phrase("=")
            return name, self.parse_string()

        return dict(self.parse_parenthesized_list(parse_pair))

    def parse_row_format(self) -> tuple[str, dict[str, str]]:
        """Parse what follows ROW FORMAT. Return the SerDe class, if any, and its properties."""
        if self.accept_phrase("SERDE"):
            return self.parse_string(), self.parse_properties() if self.accept_phrase("WITH SERDEPROPERTIES") else {}
        self.expect_phrase("DELIMITED")
        clauses = {
            "FIELDS TERMINATED BY": "field.delim",
            "ESCAPED BY": "escape.delim",
            "COLLECTION ITEMS TERMINATED BY": "collection.delim",
            "MAP KEYS TERMINATED BY": "mapkey.delim",
            "LINES TERMINATED BY": "line.delim",
            "NULL DEFINED AS": "serialization.null.format",
        }
        return "", {name: self.parse_string() for clause, name in clauses.items() if self.accept_phrase(clause)}

    def parse_data_type(self) -> exp.Expr:
        return self._parse_required("a type", self._parse_types)

    def parse_expression(self) -> exp.Expr:
        return self._parse_required("a value", self._parse_assignment)

    def parse_with_clause(self) -> exp.With | None:
        with self._convert_parse_errors():
            return self._parse_with()

    def parse_query(self) -> exp.Expr:
        def parse_select() -> exp.Expr | None:
            query = self._parse_select(nested=True, parse_subquery_alias=False)
            return self._parse_query_modifiers(self._parse_set_operations(query))

        return self._parse_required("a SELECT", parse_select)

    def parse_leading_from(self) -> exp.Select:
        """Parse a FROM that precedes SELECT or INSERT, with its joins and lateral views."""
        with self._convert_parse_errors():
            return self._parse_query_modifiers(exp.Select(from_=self._parse_from()))

    def parse_select_after_from(self, source: exp.Select) -> exp.Select:
        select = self._parse_required("a SELECT", lambda: self._parse_select(parse_set_operation=False))
        if not isinstance(select, exp.Select) or any(select.args.get(name) for name in source.args):
            raise HiveCompileError("After a FROM that comes first, write a SELECT with no FROM of its own.", select)
        for name, part in source.copy().args.items():
            select.set(name, part)
        return select

    def is_at_multi_insert(self) -> bool:
        """Return whether the next tokens are a FROM clause followed by INSERT."""
        index = self._index
        is_match = self.peek_phrase("FROM") and bool(self.parse_leading_from()) and self.peek_phrase("INSERT")
        self._retreat(index)
        return is_match

    def _parse_required(self, description: str, parse: Callable[[], exp.Expr | None]) -> exp.Expr:
        with self._convert_parse_errors():
            if node := parse():
                return node
        raise self.build_expected_error(description)

    @contextmanager
    def _convert_parse_errors(self) -> Iterator[None]:
        try:
            yield
        except ParseError as error:
            # sqlglot's other messages name its internal classes.
            hint = re.match(r"Expect(?:ed|ing) ([^<]+?)(?: but got.*)?$", error.errors[0]["description"])
            raise self.build_expected_error(hint[1] if hint else "a value or a name") from None

    def expression(self, instance: Node, token: Token | None = None, comments: list[str] | None = None) -> Node:
        instance.meta.setdefault("start", self._prev.start)
        return super().expression(instance, token, comments)

    def _set_start_position(self, start: int, node: T) -> T:
        if isinstance(node, exp.Expr):
            node.meta["start"] = start
        return node

    def _parse_unary(self) -> exp.Expr | None:
        return self._set_start_position(self.position, super()._parse_unary())

    def _parse_join(self, *arguments: Any, **options: Any) -> exp.Join | None:
        return self._set_start_position(self.position, super()._parse_join(*arguments, **options))

    def _parse_table_sample(self, *arguments: Any, **options: Any) -> exp.TableSample | None:
        return self._set_start_position(self.position, super()._parse_table_sample(*arguments, **options))

    def _parse_types(self, *arguments: Any, **options: Any) -> exp.Expr | None:
        if self.peek_phrase("ARRAY (", "MAP (", "STRUCT ("):
            return None
        # HiveParser drops the length from a cast to VARCHAR, as Spark does. Hive truncates the text to it.
        return self._set_start_position(self.position, BaseParser._parse_types(self, *arguments, **options))

    def _parse_select_query(self, *arguments: Any, **options: Any) -> exp.Expr | None:
        if not self._match(TokenType.FROM, advance=False):
            return super()._parse_select_query(*arguments, **options)
        select = self.parse_select_after_from(self.parse_leading_from())
        return self._parse_set_operations(select) if options.get("parse_set_operation", True) else select

    def _parse_transform(self) -> exp.QueryTransform | None:
        if not self.peek_phrase("("):
            self._retreat(self._index - 1)
            return None

        def parse_optional_row_format() -> tuple[str, dict[str, str]] | None:
            return self.parse_row_format() if self.accept_phrase("ROW FORMAT") else None

        def parse_column() -> tuple[str, exp.Expr | None]:
            return self.parse_name(), self._parse_types(allow_identifiers=False)

        node = exp.QueryTransform(expressions=self.parse_parenthesized_list(self.parse_expression))
        node.meta["input_format"] = parse_optional_row_format()
        self.expect_phrase("USING")
        node.set("command_script", exp.Literal.string(self.parse_string()))
        if self.accept_phrase("AS"):
            node.meta["columns"] = (
                self.parse_parenthesized_list(parse_column) if self.peek_phrase("(") else self.parse_list(parse_column)
            )
        node.meta["output_format"] = parse_optional_row_format()
        return node


def _rewrite_map_reduce_tokens(tokens: list[Token]) -> list[Token]:
    """`MAP a, b USING` and `REDUCE a, b USING` become `SELECT TRANSFORM (a, b) USING`."""
    tokens = list(tokens)
    for using_index in reversed(range(len(tokens) - 1)):
        if (tokens[using_index].token_type, tokens[using_index + 1].token_type) != (TokenType.USING, TokenType.STRING):
            continue
        depth, end = 0, using_index
        for index in reversed(range(using_index)):
            token, word = (tokens[index], " ".join(next_token.text.upper() for next_token in tokens[index : index + 2]))
            depth += _DEPTHS.get(token.token_type, 0)
            if depth or token.token_type in _QUOTED or word == "MAP KEYS":
                continue
            if word == "ROW FORMAT":
                end = index
            elif token.token_type in (TokenType.SELECT, TokenType.USING, TokenType.FROM):
                break
            elif token.text.upper() in ("MAP", "REDUCE") and tokens[index - 1].token_type != TokenType.COMMA:
                token_types = (TokenType.SELECT, TokenType.VAR, TokenType.L_PAREN, TokenType.R_PAREN)
                *opening, closing = (
                    Token(token_type, text, start=token.start, end=token.end)
                    for token_type, text in zip(token_types, ("SELECT", "TRANSFORM", "(", ")"), strict=True)
                )
                tokens[index:end] = [*opening, *tokens[index + 1 : end], closing]
                break
    return tokens
