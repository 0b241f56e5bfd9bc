"""The page for a tested classifier: what it confuses, and the 2019 paper's Table 1 and Figure 4."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from PIL import ImageOps

from mmfood.data.photos import jpeg_bytes, read_preview
from mmfood.report.folder import OutputFolder
from mmfood.report.metrics import Metrics, configured_tables
from mmfood.report.pages import Section, describe_test, page_html
from mmfood.report.panels import contact_sheet
from mmfood.report.plots import bars, chart_style, figure_png, new_figure
from mmfood.report.tables import Table, number

_BY_CUISINE = {
    "accuracy_routed": "routed",
    "accuracy_flat": "flat",
    "accuracy_cascade": "predicted cuisine + local",
    "accuracy_oracle": "true cuisine + local (an upper bound)",
}
_ROWS = _BY_CUISINE | {
    "accuracy_top5": "among the five likeliest",
    "accuracy_cuisine": "cuisine",
    "routed_share": "share routed",
    "accuracy_on_routed": "local, on that share",
    "accuracy_flat_on_routed": "flat, on that share",
}
_MEANINGS = {
    "accuracy_routed": "The model's answer: a local classifier's where three votes agree, and else the flat one's.",
    "accuracy_flat": "One classifier for all dishes.",
    "accuracy_cascade": "Always the local classifier of the predicted cuisine.",
    "accuracy_oracle": "It is told each photo's cuisine, so no model in use can reach it.",
    "routed_share": "The photos that a local classifier answered.",
}
_BY_CHANCE = 0.05
_PAIRS, _EXAMPLES, _EXAMPLE_SIDE = 6, 4, 150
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
    terms = {_ROWS[name]: meaning for name, meaning in _MEANINGS.items() if name in metrics}
    terms["95% interval"] = "Where the accuracy on other such photos lies (Wilson's)."
    if metrics["p_against_flat"]:
        terms["p against flat"] = "The chance of so large a difference from flat by luck (McNemar's exact test)."
    sections = [
        Section("In short", _summary(metrics)),
        *_confused_pairs(folder, per_photo),
        Section("Accuracy", table=accuracy, terms=terms),
        *(Section("The config's metrics", table=table) for table in configured),
        _by_dish(metrics["per_dish"]),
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


def _summary(metrics: Metrics) -> list[str]:
    name = "accuracy_routed" if "accuracy_routed" in metrics else "accuracy_flat"
    low, high = metrics["intervals"][name]
    worst = sorted(metrics["per_dish"], key=lambda dish: dish["recall"])[:3]
    sentences = [
        f"The model names {metrics[name]:.1f}% of the photos rightly. "
        f"On others like them, expect {low:.0f} to {high:.0f}%.",
        "It does worst on " + ", ".join(f"{dish['name']} ({dish['recall']:.0f}%)" for dish in worst) + ".",
    ]
    if name == "accuracy_routed":
        gain, flat = metrics[name] - metrics["accuracy_flat"], metrics["accuracy_flat"]
        if metrics["p_against_flat"][name] >= _BY_CHANCE:
            verdict = "made no difference that these photos can show"
        else:
            verdict = "helped" if gain > 0 else "did harm"
        sentences.append(f"Routing {verdict}: the flat classifier alone names {flat:.1f}% rightly.")
    return sentences


def _confused_pairs(folder: OutputFolder, per_photo: Sequence[Metrics]) -> list[Section]:
    """The commonest mistakes, each with the photos on which the model was surest of it."""
    mistakes = defaultdict(list)
    for photo in sorted(per_photo, key=lambda photo: -photo["confidence"]):
        if photo["dish"] != photo["true_dish"]:
            mistakes[photo["true_dish"], photo["dish"]].append(photo["path"])
    photos_of = Counter(photo["true_dish"] for photo in per_photo)
    pictures: list[str] = []
    captions, unpictured = [], []
    for (truth, answer), paths in sorted(mistakes.items(), key=lambda pair: -len(pair[1]))[:_PAIRS]:
        caption = f"{truth} taken for {answer}: {len(paths)} of {photos_of[truth]} photos"
        if not all(paths):  # A pipeline may not pass the paths on.
            unpictured.append(caption)
            continue
        tiles = [ImageOps.fit(read_preview(path, _EXAMPLE_SIDE), (_EXAMPLE_SIDE,) * 2) for path in paths[:_EXAMPLES]]
        pictures.append(
            folder.write(f"plots/confused_{len(pictures)}.jpg", jpeg_bytes(contact_sheet(tiles, _EXAMPLES)))
        )
        captions.append(caption)
    return [Section("What is taken for what", unpictured, pictures=pictures, captions=captions)] if mistakes else []


def _by_dish(dishes: Sequence[Metrics]) -> Section:
    ranked = sorted(dishes, key=lambda dish: dish["recall"])
    rows = [[dish["name"], dish["photos"], number(dish["recall"], 1), number(dish["precision"], 1)] for dish in ranked]
    header = ["dish", "photos", "% of them named rightly", "% right when it is the answer"]
    return Section("Each dish, worst first", table=[header, *rows])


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
