"""Saving, loading and printing a fully grown tree."""

import tempfile
from pathlib import Path

import fasttree as ft

from .inputs import TASKS, Benchmark, problem, tree


class Files(Benchmark):
    param_names = ("task",)
    params = (TASKS,)

    def setup(self, task):
        self.model = tree(task).fit(*problem(task, "categories", n_rows=10_000))
        self.folder = tempfile.TemporaryDirectory()
        self.path = Path(self.folder.name, "model.ftree")
        self.model.save(self.path)

    def teardown(self, _):
        self.folder.cleanup()

    def time_save(self, _):
        self.model.save(self.path)

    def time_load(self, _):
        ft.load(self.path)

    def time_to_text(self, _):
        self.model.to_text()

    def track_file_size(self, _):
        return self.path.stat().st_size

    track_file_size.unit = "bytes"
