"""`pemwatch evaluate`."""

from pathlib import Path

import click
import msgspec

from ..models import Bundle
from ..models.files import check_writable
from ..models.training.scoring import evaluation
from ..replay.logs import LogOptions, read_whole
from .options.common import force_option, json_option, model_option, report_option
from .options.logs import log_options
from .output.scores import print_evaluation
from .output.terminal import progress, tracked


@click.command(epilog="Example: pemwatch evaluate test-logs/ --model plant.pemwatch --report scores.html")
@click.argument("data", nargs=-1, required=True, type=click.Path(path_type=Path))
@model_option
@json_option
@report_option
@force_option
@log_options
def evaluate(
    data: tuple[Path, ...],
    model: str,
    as_json: bool,
    report: Path | None,
    force: bool,
    log_options: LogOptions,
) -> None:
    """Score a model on labelled logs of stacks that it was not trained on, by running the monitor on them.

    Logs with no labels are taken as healthy, and a label that the model lacks as a fault it has never seen.
    """
    bundle = Bundle.load(model)
    page = None
    if report:
        from ..web.report import Report

        check_writable(report, overwrite=force)
        page = Report(bundle, title=", ".join(path.name for path in data))
    with progress("Reading") as advance:
        recordings = read_whole(data, bundle.profile, log_options, advance)
    scored = evaluation.evaluate(bundle, tracked(recordings, "Scoring"), observe=page and page.add)
    if as_json:
        click.echo(msgspec.json.encode(scored))
    else:
        print_evaluation(scored)
    if page and report:
        page.write(report, overwrite=force, evaluation=scored)
