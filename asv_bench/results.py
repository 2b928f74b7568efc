"""Tables of benchmark results, and results.json, which holds the published ones by title."""

import contextlib
import json
import platform
import re
import statistics
from importlib import metadata
from pathlib import Path

PATH = Path(__file__).with_name("results.json")
MEAN, WORST = "**mean**", "**worst**"
PACKAGES = """scikit-learn ydf scikit-learn-intelex lightgbm xgboost xgboost-cpu hessboost
catboost shap woodelf-explainer pylignum onnxruntime vowpalwabbit dask pyspark"""


class LossRatio(float):
    """A ratio for which lower is better. A plain float in a report is a speed-up."""


def format_cell(cell):
    if isinstance(cell, float):
        return f"{cell:.3f}" if type(cell) is LossRatio else f"{cell:.1f}x"
    return cell


def format_row(cells):
    return f"| {' | '.join(map(format_cell, cells))} |"


def format_table(columns, rows=()):
    return "\n".join([format_row(columns), "|" + "---|" * len(columns), *map(format_row, rows)])


class Report:
    """A table that is printed as Markdown while its rows are added."""

    def __init__(self, title, *columns):
        self.title, self.columns, self.rows = title, columns, []
        print(f"\n### {title}\n\n{format_table(columns)}")

    def add(self, *cells):
        self.rows.append(cells)
        print(format_row(cells), flush=True)

    def add_summary(self):
        """Add the geometric mean and the worst value of each column of ratios."""
        columns = list(zip(*self.rows, strict=True))[1:]
        ratios = [[cell for cell in column if isinstance(cell, float)] for column in columns]
        self.add(MEAN, *(type(r[0])(statistics.geometric_mean(r)) if r else "" for r in ratios))
        self.add(
            WORST, *((max if type(r[0]) is LossRatio else min)(r) if r else "" for r in ratios)
        )
        return self


def describe_software():
    versions = [f"Python {platform.python_version()}"]
    for package in PACKAGES.split():
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions.append(f"{package} {metadata.version(package)}")
    return ", ".join(versions)


def load(path=PATH):
    return json.loads(path.read_text(encoding="utf-8"))


def write(tables, path=PATH):
    """Put each row on one line, so that a diff shows which figures changed."""
    text = json.dumps(tables, indent=1, ensure_ascii=False)
    text = re.sub(r'\[(\n +".*)+\n +\]', lambda row: re.sub(r"\n +", " ", row[0]), text)
    path.write_text(text + "\n", encoding="utf-8")


def save(report, comparison, hardware, path=PATH):
    """Replace the table with this report's title. Figures are stored as they were printed."""
    table = {
        "comparison": comparison,
        "hardware": hardware,
        "software": describe_software(),
        "columns": report.columns,
        "rows": [list(map(format_cell, row)) for row in report.rows],
    }
    write(load(path) | {report.title: table}, path)
