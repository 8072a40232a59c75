"""A saved rule as an MLflow model. The rule file is the model's one artifact, so nothing is pickled."""

import mlflow

import gainwise as gw


class RuleModel(mlflow.pyfunc.PythonModel):
    def load_context(self, context):
        self.rule = gw.load(context.artifacts["rule"])

    def predict(self, context, model_input, params=None):
        return self.rule.decide(model_input).to_pandas()


mlflow.models.set_model(RuleModel())
