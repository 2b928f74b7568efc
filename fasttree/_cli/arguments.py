"""The command's argument parser."""

import argparse
import codecs
from typing import NoReturn

from .._version import __version__
from .models import MODELS, TASKS
from .terminal import print_message

FORMATS = ("sql", "onnx", "text", "rules", "html", "dot", "png", "svg", "pdf")

_EXAMPLE = """example:
  fasttree fit train.csv --target Survived --save titanic.ftree
  fasttree predict titanic.ftree test.csv --id PassengerId --output submission.csv"""


class _ArgumentParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        print_message(f"error: {message} (see {self.prog} --help)")
        self.exit(2)


def make_parser() -> argparse.ArgumentParser:
    """Each subcommand runs the function of the same name in its ``module``."""
    parser = _ArgumentParser(
        prog="fasttree",
        description="Fit decision trees to a CSV, TSV or Parquet file, and use them.",
        epilog=_EXAMPLE,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"fasttree {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module, add_options, summary in (
        ("fit", ".fit", _add_fit, "fit a model, and print it with its cross-validated scores"),
        ("predict", ".predict", _add_predict, "write a saved model's predictions as CSV"),
        ("evaluate", ".predict", _add_evaluate, "score a saved model on a file with the target"),
        ("show", ".show", _add_show, "print a saved model"),
        ("export", ".show", _add_export, "write a saved model as SQL, ONNX, HTML or a picture"),
    ):
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        command.set_defaults(module=module)
        if name != "fit":
            command.add_argument("model", metavar="MODEL", help="a file that fit --save wrote")
        add_options(command)
    return parser


def _add_fit(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    targets = "the column to predict (repeatable, for several labels or outputs)"
    add("-t", "--target", action="append", default=[], metavar="COLUMN", help=targets)
    tasks = "default: inferred. Ranking needs --groups, and outliers needs no --target"
    add("--task", choices=TASKS, help=tasks)
    event = "for survival: 1 or true if the target is the time of an event, and not of censoring"
    add("--event", metavar="COLUMN", help=event)
    models = f"{', '.join(MODELS)} (default: tree, pruned by cross-validation"
    add("-m", "--model", metavar="NAME", help=f"{models}; boosting for ranking and survival)")
    _add_list(command, "--set", "NAME=VALUE", "set a parameter, such as max_depth=4")
    add("--save", metavar="MODEL", help="write the model to this file")
    add(
        "--folds",
        type=_whole_number,
        default=5,
        metavar="N",
        help="number of cross-validation folds; 0 skips cross-validation (default: 5)",
    )
    _add_list(command, "--groups", "COLUMN", "keep rows with the same value in one fold or query")
    _add_list(command, "--offset", "COLUMN", "add a column to boosting's raw score")
    add("--depth", type=_whole_number, metavar="N", help="print the tree down to this depth")
    _add_view_options(command)
    _add_list(command, "--drop", "COLUMN", "leave a column out")
    _add_list(command, "--use", "COLUMN", "use a column that would be left out")
    _add_list(command, "--categorical", "COLUMN", "treat a column's text as categories")
    _add_file_options(command)


def _add_predict(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    _add_list(command, "--id", "COLUMN", "copy a column to the output")
    add(
        "-o",
        "--output",
        metavar="FILE",
        help=".csv, .tsv or .parquet, then .gz to compress (default: standard output)",
    )
    add("--name", help="name of the prediction column (default: the target's)")
    add("--probabilities", action="store_true", help="add a column for each class")
    times = "add the probability of survival to this time (repeatable)"
    add("--time", action="append", default=[], type=float, metavar="TIME", help=times)
    add("--verbatim", action="store_true", help="do not escape formula-like text with '")
    _add_file_options(command)


def _add_evaluate(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    targets = "the true values (repeatable; default: as in fit)"
    add("-t", "--target", action="append", metavar="COLUMN", help=targets)
    add("--event", metavar="COLUMN", help="a survival model's events (default: as in fit)")
    _add_list(command, "--groups", "COLUMN", "a ranker's query id")
    add("--json", action="store_true", help="print the scores as JSON")
    _add_file_options(command)


def _add_show(command: argparse.ArgumentParser) -> None:
    command.add_argument("--rules", action="store_true", help="print a tree as rules")
    _add_tree_options(command)


def _add_export(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("-o", "--output", metavar="FILE", help="default: standard output")
    add("-f", "--format", choices=FORMATS, help="default: inferred from the output's suffix")
    add("--table", default="data", help="the table that the SQL selects from (default: data)")
    _add_list(command, "--id", "COLUMN", "make the SQL return this column too")
    add(
        "--dialect",
        choices=("sqlite", "duckdb", "postgresql", "spark"),
        default="sqlite",
        help="the SQL dialect (default: sqlite)",
    )
    _add_tree_options(command)


def _add_tree_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--tree", type=_whole_number, metavar="N", help="use this tree of an ensemble, from 0")
    add("--depth", type=_whole_number, metavar="N", help="collapse the nodes below this depth")
    _add_view_options(command)


def _add_view_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--positive", metavar="CLASS", help="show this class's rate in every node of the tree")
    add(
        "--exact",
        action="store_true",
        help="print every category, unrounded thresholds and the route of missing values",
    )


def _add_file_options(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "file", metavar="FILE", help="CSV, TSV, Parquet or a folder of Parquet; - is standard input"
    )
    group = command.add_argument_group("format of FILE")
    add = group.add_argument
    add(
        "--encoding",
        type=_encoding,
        default="utf-8",
        metavar="NAME",
        help="such as cp1252 or utf-16 (default: utf-8)",
    )
    add("--separator", type=_separator, metavar="MARK", help="default: one of , ; | and tab")
    add("--skip", type=_whole_number, default=0, metavar="N", help="skip N lines above the header")
    add("--decimal", choices=(".", ","), default=".", metavar="MARK", help=". (default) or ,")
    add("--thousands", choices=(",", ".", "'", " "), metavar="MARK", help=", . ' or a space")
    add("--date-format", metavar="FORMAT", help="for non-ISO dates, such as %%d/%%m/%%Y")
    _add_list(group, "--missing", "TEXT", "another missing-value marker, such as ? or -999")


def _add_list(command: argparse._ActionsContainer, flag: str, value: str, summary: str) -> None:
    summary += " (repeatable)"
    command.add_argument(flag, action="append", default=[], metavar=value, help=summary)


def _whole_number(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")
    return int(text)


def _encoding(name: str) -> str:
    try:
        "".encode(name)  # unlike codecs.lookup, this refuses codecs such as zip
    except LookupError:
        raise argparse.ArgumentTypeError(f"{name!r} is not a known encoding") from None
    return codecs.lookup(name).name


def _separator(text: str) -> str:
    return "\t" if text in ("tab", r"\t") else text
