"""Writing a model as SQL or ONNX, and running what was written."""

import sqlite3

import fasttree as ft

from .inputs import Benchmark, problem

MODELS = {
    "cart": ft.DecisionTreeClassifier,
    "c45": ft.C45Classifier,
    "forest": ft.RandomForestClassifier,
    "boosting": ft.GradientBoostingClassifier,
}


class _DefaultModels(Benchmark):
    params = (list(MODELS),)
    param_names = ("model",)
    timeout = 300

    def setup(self, model):
        self.X, y = problem("classification", "categories", n_rows=2000)
        self.model = MODELS[model](n_jobs=1)
        if "random_state" in self.model.get_params():
            self.model.set_params(random_state=0)
        self.model.fit(self.X, y)


class Writing(_DefaultModels):
    def time_to_sql(self, model):
        self.model.to_sql("rows")

    def time_to_onnx(self, model):
        self.model.to_onnx()


class InSQLite(_DefaultModels):
    def setup(self, model):
        super().setup(model)
        self.query = self.model.to_sql("rows")
        self.database = sqlite3.connect(":memory:", cached_statements=0)
        self.X.to_sql("rows", self.database)

    def teardown(self, model):
        self.database.close()

    def time_plan_and_run(self, model):
        self.database.execute(self.query).fetchall()


class InOnnxRuntime(_DefaultModels):
    def setup(self, model):
        import onnxruntime

        super().setup(model)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        exported = self.model.to_onnx().SerializeToString()
        self.session = onnxruntime.InferenceSession(exported, options)
        self.inputs = {name: self.X[name].to_numpy(float) for name in self.X}

    def time_run(self, model):
        self.session.run(None, self.inputs)
