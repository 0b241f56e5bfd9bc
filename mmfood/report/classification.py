"""The page for a tested classifier: the 2019 paper's Table 1 and Figure 4."""

from collections.abc import Sequence

import numpy as np

from mmfood.report.folder import OutputFolder
from mmfood.report.metrics import Metrics, configured_tables
from mmfood.report.pages import Section, describe_test, page_html
from mmfood.report.plots import bars, chart_style, figure_png, new_figure
from mmfood.report.tables import Table, number

_BY_CUISINE = {
    "accuracy_oracle": "true cuisine + local",
    "accuracy_cascade": "predicted cuisine + local",
    "accuracy_flat": "flat",
    "accuracy_routed": "routed",
}
_ROWS = _BY_CUISINE | {
    "accuracy_top5": "among the five likeliest",
    "accuracy_cuisine": "cuisine",
    "routed_share": "share routed",
    "accuracy_on_routed": "local, on that share",
    "accuracy_flat_on_routed": "flat, on that share",
}
_MAX_CUISINES_DRAWN = 24


def tables(metrics: Metrics) -> list[Table]:
    """The accuracies, and any metrics of the config's own."""
    rows = [
        [
            title,
            number(metrics[name]),
            " to ".join(number(end, 1) for end in metrics["intervals"][name]),
            f"{metrics['p_against_flat'][name]:.2g}" if name in metrics["p_against_flat"] else "",
        ]
        for name, title in _ROWS.items()
        if name in metrics
    ]
    return [[["", "%", "95% interval", "p against flat"], *rows], *configured_tables(metrics)]


def write_report(folder: OutputFolder, metrics: Metrics, per_photo: Sequence[Metrics]) -> None:
    accuracy, *configured = tables(metrics)
    sections = [
        Section("Accuracy", ["Intervals are Wilson's, and p is McNemar's exact test."], accuracy),
        *(Section("The config's metrics", table=table) for table in configured),
    ]
    if cuisines := [row["name"] for row in metrics["per_cuisine"]]:
        shown = {name: title for name, title in _BY_CUISINE.items() if name in metrics}
        series = {title: [row[name] for row in metrics["per_cuisine"]] for name, title in shown.items()}
        chart = folder.write("plots/cuisines.png", bars(cuisines, series, "%"))
        sections.append(Section("Accuracy by cuisine", pictures=[chart]))
    if "accuracy_routed" in metrics:
        note = "Each row is a local classifier, which should be surest on the photos of its own cuisine (in red)."
        chart = folder.write("plots/entropies.png", _entropies(cuisines[:_MAX_CUISINES_DRAWN], per_photo))
        sections.append(Section("Epistemic uncertainty", [note], pictures=[chart]))
    folder.write("report.html", page_html("Classification test", describe_test(metrics["settings"]), sections))


def _entropies(cuisines: Sequence[str], per_photo: Sequence[Metrics]) -> bytes:
    photos = [photo for photo in per_photo if photo["true_cuisine"] in cuisines]
    truth = np.array([cuisines.index(photo["true_cuisine"]) for photo in photos])
    across = truth + np.random.default_rng(0).uniform(-0.4, 0.4, len(truth))
    with chart_style():
        figure = new_figure(10, 1 + 0.9 * len(cuisines))
        rows = figure.subplots(len(cuisines), sharex=True, sharey=True, squeeze=False)[:, 0]
        for index, (axes, name) in enumerate(zip(rows, cuisines, strict=True)):
            entropies = np.array([photo[f"entropy_{name}"] for photo in photos])
            for chosen, colour in ((truth != index, "0.6"), (truth == index, "tab:red")):
                axes.plot(across[chosen], entropies[chosen], ".", markersize=2, color=colour)
            axes.set_ylabel(name[:14])
        rows[-1].set_xticks(range(len(cuisines)), [name[:14] for name in cuisines])
        rows[-1].set_xlabel("the photo's true cuisine")
        figure.supylabel("entropy (nats) of each local classifier", fontsize=9)
        return figure_png(figure)
