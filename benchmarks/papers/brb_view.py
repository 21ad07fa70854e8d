"""The completed rules as a t-SNE map and as a table."""

import numpy as np

from pemwatch.models.training.rules.completion import complete_rules
from pemwatch.models.training.rules.table import as_csv, table_rows

from .experiment import Results, Trial


def rule_map(trial: Trial) -> Results:
    """Rules are placed by their levels alone, so that patches of one colour are the graph network's doing."""
    from matplotlib.figure import Figure
    from sklearn.manifold import TSNE
    from sklearn.neighbors import NearestNeighbors

    rules = complete_rules(trial.profile, seed=trial.seed)
    (trial.folder / f"brb-table-{trial.seed}.csv").write_text(as_csv(table_rows(rules)), "utf-8")
    written = rules.grid.sources >= 0
    shown = np.flatnonzero(written | (np.arange(rules.grid.size) % trial.by_budget(20, 1, 1) == 0))
    written, states = written[shown], rules.parameters.beliefs.argmax(0)[shown]
    tsne = TSNE(perplexity=min(30, len(shown) - 1), max_iter=500, init="random", random_state=trial.seed)
    places = tsne.fit_transform(rules.grid.levels[shown])

    figure = Figure((11, 5), layout="constrained")
    panels = figure.subplots(1, 2, sharex=True, sharey=True)
    for panel, title, known in zip(panels, ("written", "completed"), (written, True), strict=True):
        panel.scatter(*places.T, s=4, c="lightgrey")
        for state, name in enumerate(trial.profile.state_names):
            panel.scatter(*places[known & (states == state)].T, s=12, label=name)
        panel.set(title=title, xticks=[], yticks=[])
    panels[1].legend(loc="center left", bbox_to_anchor=(1, 0.5))
    figure.savefig(trial.folder / f"brb-tsne-{trial.seed}.png")

    nearest = NearestNeighbors(n_neighbors=1).fit(places).kneighbors(return_distance=False)[:, 0]
    shuffled = np.random.default_rng(trial.seed).permutation(states)
    return {
        row: {"nearest rule has the same state": np.mean(labels[nearest] == labels)}
        for row, labels in (("completed", states), ("shuffled", shuffled))
    }
