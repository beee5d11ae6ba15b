"""The layout of `--help`: examples come first, and options stand in groups."""

import inspect
import os
import shlex

import click

OWN = "Options"
GROUPS = {
    OWN: "",
    "Output": "--output --format --overwrite --no-header --raw --time-format",
    "Which requests count": "--since --until --period --where --exclude --keep-copies",
    "The site": "--tz --site --kind --bot --goal --geoip --robots --config",
    "Reading": "--log-format --log-tz --trust-proxy --rejects --strict --encoding "
    "--undirected --directed --graph-format --columns",
    "Privacy": "--anonymize --show-ips",
    "Running": "--memory --spark --quiet --help",
}


class Command(click.Command):
    """A command whose docstring has a summary, then a paragraph of examples, and then any other text."""

    def format_help_text(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        summary, examples, *others = inspect.cleandoc(self.help or "").split("\n\n")
        formatter.write_paragraph()
        formatter.write_text(summary)
        with formatter.section("Examples"):
            formatter.write("".join(f"  {line}\n" for line in examples.splitlines()))
        for paragraph in filter(None, [*others, self.epilog]):
            formatter.write_paragraph()
            formatter.write_text(paragraph)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        records: dict[str, list[tuple[str, str]]] = {title: [] for title in GROUPS}
        for option in self.get_params(ctx):
            if isinstance(option, click.Option) and (record := option.get_help_record(ctx)):
                name = max(option.opts, key=len)
                records[next((title for title, names in GROUPS.items() if name in names.split()), OWN)].append(record)
        for title in filter(records.get, records):
            with formatter.section(title):
                formatter.write_dl(records[title], col_max=24)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Write nothing: `format_help_text` has already written the epilog."""


class Group(Command, click.Group):
    command_class = Command

    def list_commands(self, ctx: click.Context) -> list[str]:
        """The commands in the order in which they were added, and not by name."""
        return list(self.commands)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in self.commands and os.path.exists(args[0]) and not ctx.resilient_parsing:
            example = shlex.join([next(iter(self.commands)), args[0]])
            ctx.fail(f"a command comes before the input, as in: {ctx.command_path} {example}")
        return super().resolve_command(ctx, args)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        self.format_commands(ctx, formatter)
        with formatter.section(OWN):
            formatter.write_dl([record for one in self.get_params(ctx) if (record := one.get_help_record(ctx))])
