"""Running an experiment over seeds, and writing what it found."""

import json
from collections import defaultdict
from pathlib import Path

import numpy as np

from pemwatch.models import Profile, Recording

from .experiment import Budget, Experiment, Results, Trial

Samples = dict[str, dict[str, list[float]]]  # row, column, then one figure a seed


def run(
    experiment: Experiment,
    folder: Path,
    budget: Budget = "full",
    seeds: int | None = None,
    profile: Profile | None = None,
    logs: list[Recording] | None = None,
    public: Path | None = None,
) -> str:
    """Return a Markdown table, and leave it in `folder` beside every seed's figures and a plot."""
    folder.mkdir(parents=True, exist_ok=True)
    profile = profile or Profile.read(experiment.plant)
    results: list[Results] = []
    not_testable: set[str] = set()
    for seed in range(seeds or experiment.seeds):
        trial = Trial(profile, seed, budget, folder, logs, public)
        results.append(experiment.run(trial))
        not_testable.update(trial.not_testable)
    samples = by_cell(results)
    text = f"## {experiment.name}: {experiment.repeats}\n\n{markdown(samples)}\n\n"
    text += f"Mean ± standard deviation over {len(results)} seeds, {budget} budget."
    if not_testable:
        text += f" Not testable, as training needs their only records: {', '.join(sorted(not_testable))}."
    (folder / f"{experiment.name}.md").write_text(text + "\n", "utf-8")
    (folder / f"{experiment.name}.json").write_text(json.dumps(samples, indent=1), "utf-8")
    plot(samples, experiment.repeats, folder / f"{experiment.name}.png")
    return text


def by_cell(results: list[Results]) -> Samples:
    samples: Samples = defaultdict(lambda: defaultdict(list))
    for result in results:
        for row, figures in result.items():
            for column, figure in figures.items():
                samples[row][column].append(float(figure))
    return samples


def markdown(samples: Samples) -> str:
    names = _columns(samples)
    lines = [["", *names], ["---"] * (len(names) + 1)]
    lines += [[row, *(_cell(cells.get(name, [])) for name in names)] for row, cells in samples.items()]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def plot(samples: Samples, title: str, path: Path) -> None:
    """A box plot over the seeds, one panel a column."""
    from matplotlib.figure import Figure

    names = _columns(samples)
    figure = Figure((3 + 2.2 * len(names), 1.5 + 0.3 * len(samples)), layout="tight")
    for panel, name in zip(figure.subplots(1, len(names), sharey=True, squeeze=False)[0], names, strict=True):
        panel.boxplot([cells.get(name, []) for cells in samples.values()], orientation="horizontal")
        panel.set_title(name)
    figure.axes[0].set_yticks(range(1, len(samples) + 1), list(samples))
    figure.axes[0].invert_yaxis()
    figure.suptitle(title)
    figure.savefig(path)


def _columns(samples: Samples) -> list[str]:
    return list(dict.fromkeys(name for cells in samples.values() for name in cells))


def _cell(figures: list[float]) -> str:
    if not figures:
        return ""
    mean = np.mean(figures)
    digits = 3 if abs(mean) < 2 else 1 if abs(mean) < 100 else 0
    return f"{mean:.{digits}f}" + (f" ± {np.std(figures, ddof=1):.{digits}f}" if len(figures) > 1 else "")
