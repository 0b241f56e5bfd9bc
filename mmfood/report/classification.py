"""The page for a tested classifier: the 2019 paper's Table 1 and Figure 4."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mmfood.report.pages import Section, describe_settings, number, write_page
from mmfood.report.plots import bars, figure

_ROWS = {
    "accuracy_oracle": "true cuisine + local",
    "accuracy_cascade": "predicted cuisine + local",
    "accuracy_flat": "flat",
    "accuracy_routed": "routed",
    "accuracy_cuisine": "cuisine",
    "routed_share": "share routed",
    "accuracy_on_routed": "local, on that share",
    "accuracy_flat_on_routed": "flat, on that share",
}
_MAX_CUISINES_DRAWN = 24


def tables(metrics: Mapping[str, Any]) -> list[list[list[str]]]:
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
    return [[["", "%", "95% interval", "p against flat"], *rows]]


def write_report(out: Path, metrics: Mapping[str, Any], per_photo: Sequence[Mapping[str, Any]]) -> None:
    cuisines = [row["name"] for row in metrics["per_cuisine"]]
    series = {_ROWS[name]: [row[name] for row in metrics["per_cuisine"]] for name in list(_ROWS)[:4] if name in metrics}
    sections = [
        Section("Accuracy", ["Intervals are Wilson's, and p is McNemar's exact test."], tables(metrics)[0]),
        Section("Accuracy by cuisine", pictures=[bars(out / "plots/cuisines.png", cuisines, series, "%")]),
    ]
    if "accuracy_routed" in metrics:
        note = "Each row is a local classifier, which should be surest on the photos of its own cuisine (in red)."
        picture = _entropies(out / "plots/entropies.png", cuisines[:_MAX_CUISINES_DRAWN], per_photo)
        sections.append(Section("Epistemic uncertainty", [note], pictures=[picture]))
    write_page(out / "report.html", "Classification test", describe_settings(metrics), sections)


def _entropies(path: Path, cuisines: Sequence[str], per_photo: Sequence[Mapping[str, Any]]) -> Path:
    photos = [photo for photo in per_photo if photo["true_cuisine"] in cuisines]
    truth = np.array([cuisines.index(photo["true_cuisine"]) for photo in photos])
    across = truth + np.random.default_rng(0).uniform(-0.4, 0.4, len(truth))
    with figure(path, 10, 1 + 0.9 * len(cuisines)) as canvas:
        rows = canvas.subplots(len(cuisines), sharex=True, sharey=True, squeeze=False)[:, 0]
        for index, (axes, name) in enumerate(zip(rows, cuisines, strict=True)):
            entropies = np.array([photo[f"entropy_{name}"] for photo in photos])
            for chosen, colour in ((truth != index, "0.6"), (truth == index, "tab:red")):
                axes.plot(across[chosen], entropies[chosen], ".", markersize=2, color=colour)
            axes.set_ylabel(name[:14])
        rows[-1].set_xticks(range(len(cuisines)), [name[:14] for name in cuisines])
        rows[-1].set_xlabel("the photo's true cuisine")
        canvas.supylabel("entropy (nats) of each local classifier", fontsize=9)
    return path
