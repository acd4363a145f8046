"""Normalize Hadoop's option syntax to the form that Click parses."""

from collections.abc import Iterator
from difflib import get_close_matches

import click


class VariadicOption(click.Option):
    """A repeatable option that also consumes every argument up to the next flag, as in `-file a.py b.py`."""


class HadoopCommand(click.Command):
    """Accepts flags with one or two dashes and `-Dname=value`, and rejects a repeated single-value option."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not ctx.resilient_parsing:
            args = list(self._normalize_arguments(ctx, ["--help" if a in ("-help", "-info") else a for a in args]))
        return super().parse_args(ctx, args)

    def _normalize_arguments(self, ctx: click.Context, args: list[str]) -> Iterator[str]:
        options = {
            option_name.lstrip("-"): (option_name, param)
            for param in self.get_params(ctx)
            if isinstance(param, click.Option)
            for option_name in (*param.opts, *param.secondary_opts)
        }
        seen_options: set[click.Option] = set()
        for word in args:
            # Web pages and word processors turn a flag's hyphen into an en or em dash.
            if word.startswith(("\N{EN DASH}", "\N{EM DASH}")) and word[1:].lstrip("-") in options:
                flag = options[word[1:].lstrip("-")][0]
                raise click.UsageError(f"{word} starts with a long dash. Type it with a hyphen: {flag}", ctx)
        remaining_arguments = args[::-1]
        while remaining_arguments:
            word = remaining_arguments.pop()
            if not word.startswith("-"):
                yield word
                continue
            name, equals, value = word.lstrip("-").partition("=")
            if name not in options and name.startswith("D"):
                name, equals, value = "D", "=", word.lstrip("-")[1:]
            if name not in options:
                close_matches = [options[match][0] for match in get_close_matches(name, options, n=1)]
                raise click.NoSuchOption(word.partition("=")[0], possibilities=close_matches, ctx=ctx)
            option_name, option = options[name]
            if option.is_flag:
                yield option_name + equals + value
                continue
            if option in seen_options and not option.multiple:
                raise click.UsageError(f"{option_name} is given twice. Keep one.", ctx)
            seen_options.add(option)
            if not equals:
                if not remaining_arguments or (
                    remaining_arguments[-1].startswith("-") and remaining_arguments[-1].lstrip("-") in options
                ):
                    raise click.UsageError(f"{option_name} needs a value.", ctx)
                value = remaining_arguments.pop()
            yield from (option_name, value)
            while (
                isinstance(option, VariadicOption)
                and remaining_arguments
                and not remaining_arguments[-1].startswith("-")
            ):
                yield from (option_name, remaining_arguments.pop())
