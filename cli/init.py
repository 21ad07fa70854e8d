"""`pemwatch init`"""

import shlex
from pathlib import Path
from typing import get_args

import click

from ..models.files import check_writable, whole_file
from ..replay.drafting import Draft, StateSource, draft_profile
from ..replay.logs import LogOptions
from .options.common import force_option
from .options.logs import log_options
from .output.terminal import progress, remarks


@click.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="FILE...")
@click.option(
    "-o", "--output", required=True, type=click.Path(path_type=Path), metavar="PROFILE", help="The TOML file."
)
@click.option(
    "--window", type=click.IntRange(4, 10_000), metavar="N", help="Samples judged together.  [default: 300]"
)
@click.option(
    "--states",
    type=click.Choice(get_args(StateSource)),
    help="What names the states: the label column, the folders or the files.  [default: guessed]",
)
@click.option(
    "--healthy", multiple=True, metavar="STATE", help="A state that is no fault.  [default: guessed]"
)
@force_option
@log_options
def init(
    files: tuple[Path, ...],
    output: Path,
    window: int | None,
    states: StateSource | None,
    healthy: tuple[str, ...],
    force: bool,
    log_options: LogOptions,
) -> None:
    """Draft a profile of your plant from its logs (files or folders), and say what was guessed.

    \b
    Example:
      pemwatch init healthy.csv -o plant.toml
      pemwatch train healthy.csv --profile plant.toml -o plant.pemwatch
      pemwatch diagnose today.csv --model plant.pemwatch
    """
    check_writable(output, overwrite=force)
    with progress("Reading") as advance:
        draft = draft_profile(
            files,
            output.stem,
            log_options,
            window=window,
            states_from=states,
            healthy=healthy,
            progress=advance,
        )
    with whole_file(output, overwrite=force) as scratch:
        scratch.write_text(draft.toml(), "utf-8")
    _summarise(draft)
    logs = [*map(str, files)] if len(files) <= 3 else ["FILE..."]
    train = ["pemwatch", "train", *logs, "--profile", str(output), "-o", str(output.with_suffix(".pemwatch"))]
    remarks.print(f"Wrote {output}. Next, with any options that these logs needed:\n  {shlex.join(train)}")


def _summarise(draft: Draft) -> None:
    profile, running = draft.profile, draft.profile.running
    guesses = {
        "sensors": len(profile.sensors),
        "period_s": f"{profile.period_s:g}",
        "window": profile.window,
        "load": profile.load or "none",
        "running": f"{running.sensor} above {running.above:g}" if running else "always",
        "states": len(profile.states) or "none",
    }
    for name, guess in guesses.items():
        remarks.print(f"{name}: {guess}. {draft.notes[name]}")
