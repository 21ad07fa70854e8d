"""`python -m benchmarks.papers`."""

from pathlib import Path
from typing import get_args

import click
import torch

from pemwatch.cli.options.logs import log_options
from pemwatch.models import PemwatchError, Profile
from pemwatch.replay.logs import LogOptions, read_whole

from .experiment import Budget
from .runner import run
from .table import EXPERIMENTS


@click.command(epilog="Example: python -m benchmarks.papers wfa-noise --budget quick")
@click.argument("names", nargs=-1, type=click.Choice(list(EXPERIMENTS)), metavar="[NAME]...")
@click.option("--budget", default="full", show_default=True, type=click.Choice(get_args(Budget)))
@click.option("--seeds", type=click.IntRange(1, 100), help="[default: the experiment's own, 3 or more]")
@click.option("--data", multiple=True, type=click.Path(path_type=Path), help="Labelled logs to use.")
@click.option("--profile", help="Of those logs.  [default: the experiment's plant]")
@click.option("--public", envvar="PEMWATCH_DATA", type=click.Path(path_type=Path), help="Public data sets.")
@click.option("--output", default="build/papers", show_default=True, type=click.Path(path_type=Path))
@log_options
def main(
    names: tuple[str, ...],
    budget: Budget,
    seeds: int | None,
    data: tuple[Path, ...],
    profile: str | None,
    public: Path | None,
    output: Path,
    log_options: LogOptions,
) -> None:
    """Repeat the papers' experiments on the simulators, or on your own logs. With no NAME, list them."""
    if not names:
        for experiment in EXPERIMENTS.values():
            click.echo(f"{experiment.name:20}{experiment.repeats}")
    torch.set_num_threads(1)  # so that timings compare
    try:
        for experiment in map(EXPERIMENTS.__getitem__, names):
            plant = Profile.read(profile or experiment.plant)
            logs = read_whole(data, plant, log_options) if data else None
            click.echo(run(experiment, output, budget, seeds, plant, logs, public) + "\n")
    except PemwatchError as error:
        raise click.ClickException(str(error)) from error


if __name__ == "__main__":
    main()
