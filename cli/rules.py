from pathlib import Path

import click

from .options.common import force_option, model_option


@click.command(epilog="Example: pemwatch rules --model lc60 -o rules.csv")
@model_option
@click.option(
    "--profile",
    metavar="PROFILE",
    help="In place of a model, show what this profile's written rules complete to before any training.",
)
@click.option("--written", is_flag=True, help="Leave out the generated rules.")
@click.option("-o", "--output", type=click.Path(path_type=Path), help="A .csv, or any other name for text.")
@force_option
def rules(model: str, profile: str | None, written: bool, output: Path | None, force: bool) -> None:
    """Show a model's whole rule table.

    A rule marked "written 3" began as the third rule of the profile; the graph network made those marked
    "generated". Training on labelled logs adjusts both kinds.
    """
    from ..models.bundle import Bundle
    from ..models.errors import PemwatchError
    from ..models.files import whole_file
    from ..models.profile import Profile
    from ..models.training.rules.fitting import fit_rules
    from ..models.training.rules.table import as_csv, as_text, table_rows
    from .output.terminal import remarks

    base = fit_rules([], Profile.read(profile)) if profile else Bundle.load(model).rules
    if base is None:
        raise PemwatchError(f"{model} has no rules: add attributes and rules to its profile, and train again")
    rows = table_rows(base, written_only=written)
    if output:
        with whole_file(output, overwrite=force) as scratch:
            scratch.write_text(as_csv(rows) if output.suffix.lower() == ".csv" else as_text(rows), "utf-8")
    else:
        click.echo(as_text(rows), nl=False)
    count = int((base.grid.sources >= 0).sum())
    remarks.print(f"{profile or model}: {count:,} rules written, {base.grid.size - count:,} generated")
    for attribute, weight in zip(base.profile.attributes, base.parameters.attribute_weights, strict=True):
        levels = ", ".join(f"{level} {value:g}" for level, value in attribute.levels.items())
        remarks.print(f"  {attribute.name} (weight {weight:.2f}): {levels}")
