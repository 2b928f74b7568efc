"""The ``fasttree`` command, from a file to a model and from a model to a file."""

import contextlib
import io
import tempfile
from pathlib import Path

from fasttree._cli import main

from .inputs import Benchmark, problem


def run(*arguments):
    with contextlib.redirect_stdout(io.StringIO()):
        assert main(list(map(str, arguments))) == 0


class CommandLine(Benchmark):
    param_names = ("suffix",)
    params = (["csv", "parquet"],)

    def setup(self, suffix):
        X, y = problem("classification", "frame")
        frame = X.assign(id=range(len(X)), shop=[f"shop {i % 30}" for i in range(len(X))], y=y)
        self.folder = tempfile.TemporaryDirectory()
        self.table, self.model, self.output = (
            Path(self.folder.name, name) for name in (f"table.{suffix}", "model.ftree", "out.csv")
        )
        getattr(frame, f"to_{suffix}")(self.table, index=False)
        self.time_read_and_fit(suffix)

    def teardown(self, _):
        self.folder.cleanup()

    def time_read_and_fit(self, _):
        """A small tree, so that most of the work is reading."""
        settings = "--set=ccp_alpha=0", "--set=max_depth=3", "--folds=0"
        run("fit", self.table, "--target=y", *settings, "--save", self.model)

    def time_predict(self, _):
        run("predict", self.model, self.table, "--id=id", "--probabilities", "-o", self.output)


def timeraw_help():
    return """
    import contextlib, io
    from fasttree._cli import main

    with contextlib.redirect_stdout(io.StringIO()), contextlib.suppress(SystemExit):
        main(["--help"])
    """
