"""An evaluation as text, for `evaluate` and `train`."""

from rich.table import Table

from ...models.training.scoring.evaluation import Evaluation
from ...models.training.scoring.operations import Operations
from .terminal import results


def print_evaluation(evaluation: Evaluation) -> None:
    results.print(
        f"Model {evaluation.model} on {evaluation.records:,} record{'s' * (evaluation.records != 1)}"
    )
    if evaluation.views:
        for table in (_views(evaluation), _states(evaluation), _confusion(evaluation)):
            results.print("", table, sep="\n")
    results.print("", _detection(evaluation), sep="\n")
    results.print("", *_operations(evaluation.operations), sep="\n", soft_wrap=True)
    if evaluation.views and evaluation.not_testable:
        results.print(f"Not testable: {', '.join(evaluation.not_testable)}", soft_wrap=True)


def _table(first: str, *titles: str) -> Table:
    table = Table(box=None, pad_edge=False, padding=(0, 1, 0, 0))
    table.add_column(first, overflow="fold")
    for title in titles:
        table.add_column(title, justify="right", overflow="fold")
    return table


def _views(evaluation: Evaluation) -> Table:
    table = _table("view", "macro-F1", "accuracy", "calibration error")
    for name, view in evaluation.views.items():
        table.add_row(name, *(f"{x:.3f}" for x in (view.macro_f1, view.accuracy, view.calibration_error)))
    return table


def _states(evaluation: Evaluation) -> Table:
    others = [name for name in evaluation.views if name != "monitor"]
    table = _table(
        "state", "records", "windows", "precision", "recall", "F1", *(f"{name}\nF1" for name in others)
    )
    for state, own in evaluation.views["monitor"].states.items():
        figures = [own.precision, own.recall, own.f1, *(evaluation.views[n].states[state].f1 for n in others)]
        counts = evaluation.records_by_state[state], own.support
        table.add_row(state, *(f"{count:,}" for count in counts), *(f"{figure:.3f}" for figure in figures))
    return table


def _confusion(evaluation: Evaluation) -> Table:
    """A list, because a grid of many states fits no terminal."""
    table = _table("state", "windows")
    table.add_column("mistaken for", overflow="fold")
    said = [*evaluation.states, "no label"]
    for state, row in zip(evaluation.states, evaluation.views["monitor"].confusion, strict=False):
        mistakes = [(count, name) for count, name in zip(row, said, strict=True) if count and name != state]
        if mistakes:
            listed = ", ".join(f"{name} {count:,}" for count, name in sorted(mistakes, reverse=True))
            table.add_row(state, f"{sum(count for count, _ in mistakes):,}", listed)
    return table


def _detection(evaluation: Evaluation) -> Table:
    table = _table("rows flagged by", "of healthy", "of faulty", "F1")
    for name, view in evaluation.detection.items():
        healthy, faulty = view.states.get("healthy"), view.states.get("faulty")
        of_faulty = (f"{faulty.recall:.1%}", f"{faulty.f1:.3f}") if faulty else ("-", "-")
        table.add_row(name, f"{1 - healthy.recall:.1%}" if healthy else "-", *of_faulty)
    return table


def _operations(operations: Operations) -> list[str]:
    lines: list[str] = []
    if (rate := operations.false_per_1000_hours) is not None:
        lines.append(
            f"False incidents: {len(operations.false_incidents):,} in {operations.healthy_hours:,.1f} "
            f"healthy hours ({rate:,.1f} per 1,000)"
        )
    if operations.faults:
        lines.append(
            f"Faults: {operations.caught:,} caught, {operations.missed:,} missed; "
            f"{operations.named:,} named, {operations.misnamed:,} given a wrong name"
        )
    for what, seconds in ("alert", operations.median_alert_s), ("name", operations.median_named_s):
        if seconds is not None:
            lines.append(f"Onset to {what}: median {seconds:g} s of running")
    return lines
