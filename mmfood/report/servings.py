"""What a segmenter's test says of whole servings."""

from mmfood.report.folder import OutputFolder
from mmfood.report.metrics import Metrics
from mmfood.report.pages import Section
from mmfood.report.plots import lines
from mmfood.report.tables import Table, number


def serving_table(servings: Metrics) -> Table:
    known, unknown = servings["known"], servings["unknown"]
    rows = [["of known foods", known["found"], known["misnamed"], known["flagged"], known["missed"]]]
    if any(unknown.values()):
        rows.append(["of unknown foods", "", unknown["misnamed"], unknown["caught"], unknown["missed"]])
    return [["annotated servings", "named rightly", "misnamed", "called unknown", "missed"], *rows]


def serving_section(folder: OutputFolder, servings: Metrics) -> Section:
    paragraphs = [
        "A serving is one separate portion. What most of its pixels were called decides its column.",
        f"{number(servings['sure_share'], 1)}% of the known servings were called sure, and "
        f"{number(servings['sure_risk'], 1)}% of the sure servings were misnamed. A serving's confidence is off by "
        f"{number(servings['ECE'], 3)} on average (ECE).",
    ]
    reliability, risk = servings["reliability"], servings["risk_coverage"]
    charts = dict(
        reliability=lines(
            dict(servings=(reliability["confidence"], reliability["accuracy"])),
            "confidence",
            "share named rightly",
            diagonal=True,
        ),
        risk_coverage=lines(
            dict(servings=(risk["coverage"], risk["risk"])),
            "share of servings answered, surest first",
            "share misnamed",
        ),
    )
    pictures = [folder.write(f"plots/serving_{name}.png", chart) for name, chart in charts.items()]
    captions = ["Does the confidence hold?", "Does answering fewer servings avoid the mistakes?"]
    return Section("Servings", paragraphs, serving_table(servings), pictures, captions)
