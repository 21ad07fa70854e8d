from collections import Counter
from pathlib import Path

import click

from ..models.files import check_writable
from ..models.profile import Profile
from ..replay import figshare, loughborough
from ..replay.logs import write_log
from .options.common import force_option
from .output.terminal import progress, remarks, results


@click.command()
@click.argument("name", type=click.Choice(["loughborough"]))
@click.option("-o", "--output", type=click.Path(file_okay=False, path_type=Path), help="[default: ./NAME]")
@click.option(
    "--archive",
    type=click.Path(exists=True, path_type=Path),
    help="A zip, tar or folder that you have, in place of the download.",
)
@click.option("--api-url", default=figshare.API, metavar="URL", help="figshare's API.")
@force_option
def dataset(name: str, output: Path | None, archive: Path | None, api_url: str, force: bool) -> None:
    """Fetch a public data set, and write it as a folder of labelled logs.

    \b
    pemwatch dataset loughborough
    pemwatch evaluate loughborough
    """
    output = output or Path(name)
    if archive is None:
        item = figshare.describe(loughborough.FIGSHARE_ITEM, api_url)
        archive = output / ".download"  # hidden, so that it is not read as logs
        with progress("Downloading") as advance:
            figshare.download(item, archive, advance)
        remarks.print(f"Licence: {item.license.name if item.license else 'none stated'!r}")
    with progress("Reading") as advance:
        records = loughborough.read_records(archive, advance)

    output.mkdir(parents=True, exist_ok=True)
    paths = [output / f"{record.stack}.csv" for record in records]
    for path in paths:
        check_writable(path, overwrite=force)
    profile = Profile.read(loughborough.PLANT)
    for path, record in zip(paths, records, strict=True):
        write_log(path, [record], profile, overwrite=force)

    remarks.print(f"Data: {loughborough.CREDIT}.")
    results.print(
        f"Wrote {len(records)} records, {sum(map(len, records)):,} rows, to {output}", soft_wrap=True
    )
    counts = Counter(str(record.labels[0]) for record in records if record.labels is not None)
    for state, in_paper in loughborough.PAPER_COUNTS.items():
        results.print(f"  {state:<16} {counts[state]:>3}  (the paper has {in_paper})")
    if counts[""]:
        results.print(f"  {'not labelled':<16} {counts['']:>3}  (too few of their kind to cluster)")
