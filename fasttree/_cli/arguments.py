"""The commands and their options."""

import argparse
import codecs
from typing import NoReturn

from .._version import __version__
from .models import model_names
from .terminal import tell

FORMATS = ("sql", "onnx", "text", "rules", "html", "dot", "png", "svg", "pdf")

_EXAMPLE = """example:
  fasttree fit train.csv --target Survived --save titanic.ftree
  fasttree predict titanic.ftree test.csv --id PassengerId --output submission.csv"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        tell(f"error: {message} (see {self.prog} --help)")
        self.exit(2)


def make_parser() -> argparse.ArgumentParser:
    """Each command is the function of its name in the ``module`` that its options give."""
    parser = _Parser(
        prog="fasttree",
        description="Fit decision trees to a CSV, TSV or Parquet file, and use them.",
        epilog=_EXAMPLE,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"fasttree {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module, add_options, summary in (
        ("fit", ".fit", _fit, "fit a model, and print it with its cross-validated scores"),
        ("predict", ".predict", _predict, "write a saved model's predictions as CSV"),
        ("evaluate", ".predict", _evaluate, "score a saved model on a file that has the answers"),
        ("show", ".show", _show, "print a saved model"),
        ("export", ".show", _export, "write a saved model as SQL, ONNX, a page or a picture"),
    ):
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        command.set_defaults(module=module)
        if name != "fit":
            command.add_argument("model", metavar="MODEL", help="a file that fit --save wrote")
        add_options(command)
    return parser


def _fit(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("-t", "--target", required=True, metavar="COLUMN", help="the column to predict")
    add("--task", choices=("classification", "regression"), help="default: told from the target")
    add(
        "-m",
        "--model",
        default="tree",
        metavar="NAME",
        help=f"{', '.join(model_names())} (default: tree, pruned by cross-validation)",
    )
    _repeatable(command, "--set", "NAME=VALUE", "set a parameter, such as max_depth=4")
    add("--save", metavar="MODEL", help="write the model to this file")
    add(
        "--folds",
        type=_whole_number,
        default=5,
        metavar="N",
        help="of the cross-validated report; 0 skips it (default: 5)",
    )
    _repeatable(command, "--groups", "COLUMN", "keep rows with the same value in the same fold")
    add("--depth", type=_whole_number, metavar="N", help="print the tree down to this depth")
    _repeatable(command, "--drop", "COLUMN", "leave a column out")
    _repeatable(command, "--use", "COLUMN", "use a column that would be left out")
    _repeatable(command, "--categorical", "COLUMN", "take a column as categories, as written")
    _table(command)


def _predict(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    _repeatable(command, "--id", "COLUMN", "copy a column to the output")
    add(
        "-o",
        "--output",
        metavar="FILE",
        help=".csv, .tsv or .parquet, then .gz to compress (default: standard output)",
    )
    add("--name", help="of the column of predictions (default: the target's)")
    add("--probabilities", action="store_true", help="add a column for each class")
    add("--verbatim", action="store_true", help="put no ' before text that is like a formula")
    _table(command)


def _evaluate(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("-t", "--target", metavar="COLUMN", help="the true answers (default: as in fit)")
    add("--json", action="store_true", help="print the scores as JSON")
    _table(command)


def _show(command: argparse.ArgumentParser) -> None:
    command.add_argument("--rules", action="store_true", help="print a tree as rules")
    _part(command)


def _export(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("-o", "--output", metavar="FILE", help="default: standard output")
    add("-f", "--format", choices=FORMATS, help="default: told from the output's suffix")
    add("--table", default="data", help="that the SQL selects from (default: data)")
    _repeatable(command, "--id", "COLUMN", "have the SQL return a column too")
    add(
        "--dialect",
        choices=("sqlite", "duckdb", "postgresql"),
        default="sqlite",
        help="of the SQL (default: sqlite)",
    )
    _part(command)


def _part(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--tree", type=_whole_number, metavar="N", help="this tree of an ensemble, from 0")
    add("--depth", type=_whole_number, metavar="N", help="summarise what lies below this depth")


def _table(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "file", metavar="FILE", help="CSV, TSV, Parquet or a folder of Parquet; - is standard input"
    )
    add = command.add_argument_group("how FILE is written").add_argument
    add(
        "--encoding",
        type=_encoding,
        default="utf-8",
        metavar="NAME",
        help="such as cp1252 or utf-16 (default: utf-8)",
    )
    add("--separator", type=_separator, metavar="MARK", help="default: one of , ; | and tab")
    add("--skip", type=_whole_number, default=0, metavar="N", help="lines above the header")
    add("--decimal", choices=(".", ","), default=".", metavar="MARK", help=". (default) or ,")
    add("--thousands", choices=(",", ".", "'", " "), metavar="MARK", help=", . ' or a space")
    add("--date-format", metavar="FORMAT", help="of dates that are not ISO, such as %%d/%%m/%%Y")
    add(
        "--missing",
        action="append",
        default=[],
        metavar="TEXT",
        help="one more way to write a gap, such as ? or -999 (repeatable)",
    )


def _repeatable(command: argparse.ArgumentParser, flag: str, value: str, summary: str) -> None:
    summary += " (repeatable)"
    command.add_argument(flag, action="append", default=[], metavar=value, help=summary)


def _whole_number(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")
    return int(text)


def _encoding(name: str) -> str:
    try:
        "".encode(name)  # which, unlike a look-up, refuses codecs such as zip
    except LookupError:
        raise argparse.ArgumentTypeError(f"{name!r} is not a known encoding") from None
    return codecs.lookup(name).name


def _separator(text: str) -> str:
    return "\t" if text in ("tab", r"\t") else text
