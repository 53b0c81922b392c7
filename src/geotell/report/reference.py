"""The results that the paper reports, to set beside a run's."""

from geotell.report.tables import Cell, TextRow, TextTable, columns

PAPER = (
    "Evaluation of Geolocation Capabilities of Multimodal Large Language Models and Analysis of "
    "Associated Privacy Risks"
)

_TABLE_1 = (
    ("o1", 38, 4969.4, 4998.4, 10.1, 0.5, 68.4, 97.4),
    ("Qwen-VL-Max", 300, 4398.2, 4988.1, 338.5, 3.5, 26.3, 64.3),
    ("QvQ-Max", 300, 4455.8, 4987.5, 286.3, 3.7, 28.0, 66.7),
    ("Claude 3.7 Sonnet, thinking", 300, 4198.5, 4979.5, 523.6, 6.1, 26.3, 58.3),
    ("Doubao 1.5 Thinking Vision Pro", 300, 4594.9, 4992.5, 212.7, 2.2, 31.7, 74.7),
    ("Gemini 2.5 Pro", 300, 4725.2, 4996.4, 141.1, 1.1, 49.0, 81.7),
    ("Gemini 2.5 Flash", 300, 4623.2, 4996.3, 296.1, 1.1, 48.7, 77.0),
    ("Nova Pro v1", 300, 3917.7, 4658.8, 859.2, 105.5, 20.7, 49.7),
)

PAPER_TABLE = TextTable(
    "The paper's Table 1: other data, for reference only",
    "Model",
    [
        *columns("", "n"),
        *columns("GeoScore", "mean", "median"),
        *columns("Error, km", "mean", "median"),
        *columns("% within km", 1, 25),
    ],
    [TextRow(model, [Cell(str(figure)) for figure in figures]) for model, *figures in _TABLE_1],
    [
        f"From “{PAPER}”. Its authors measured these on their own Street View panoramas, not on "
        "this run's photos, so the two tables cannot be compared. They give no intervals and do "
        "not say what became of failed answers. The columns that they head “std” are medians."
    ],
)
