"""A trained model as an MLflow model, which `mlflow models serve` can run."""

import logging
import threading
import warnings
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from mlflow.exceptions import MlflowException
from mlflow.models import ModelSignature
from mlflow.pyfunc import save_model
from mlflow.pyfunc.model import PythonModel
from mlflow.types.schema import AnyType, Array, ColSpec, DataType, ParamSchema, ParamSpec, Schema

from noisyor import __version__
from noisyor.errors import InputError
from noisyor.preprocessing.reading.columns import USUAL_NAME, joined
from noisyor.topics.inputs import Texts, as_rows, as_text
from noisyor.topics.model import TopicModel, load
from noisyor.topics.tagging import THRESHOLD, Tagger

# A logged model imports this, so the name must last.
_SCRIPT = """import mlflow

from noisyor.pipeline.serving import ServedModel

mlflow.models.set_model(ServedModel())
"""
_OUTPUTS = Schema(
    [
        ColSpec(Array(DataType.long), "topics"),
        ColSpec(Array(DataType.string), "names"),
        ColSpec(Array(DataType.double), "probabilities"),
        ColSpec(DataType.double, "elbo"),
    ]
)


def _text_columns(model: TopicModel) -> tuple[str, ...]:
    return model.text_columns if len(model.text_columns) > 1 else (USUAL_NAME,)


class ServedModel(PythonModel):
    _skip_type_hint_validation = True  # The signature says more than hints can.

    def load_context(self, context: Any) -> None:
        self._model = load(context.artifacts["model"])
        self._tagger = Tagger(self._model.network_)
        self._turn = threading.Lock()  # An engine works on one batch at a time.
        # Compile before a request waits.
        self._tagger.tag(self._model.documents(Texts([""], True)))

    def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        model = self._model
        try:
            if model.is_table:
                rows = as_rows(model_input, model.origin.get("unobserved", False))
            else:
                cells = enumerate(model_input[list(_text_columns(model))].itertuples(index=False))
                rows = Texts(
                    [joined(as_text(c, number) for c in row) for number, row in cells], False
                )
            with self._turn:
                tags = self._tagger.tag(model.documents(rows), (params or {}).get("threshold"))
        except InputError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from error
        return pd.DataFrame(pa.Table.to_pydict(tags.as_table(model.topic_names_)))


def write_mlflow_model(model: TopicModel, scratch: Path) -> Path:
    """From code, with no pickle. Returns its folder, inside the empty folder `scratch`."""
    model_folder, script, target = (scratch / name for name in ("model", "served.py", "logged"))
    model.save(model_folder)
    script.write_text(_SCRIPT)
    if model.is_table:  # Any type, since a cell may be 1, true, "yes" or null.
        inputs = [
            ColSpec(AnyType(), name, not model.origin.get("unobserved"))
            for name in model.encoder.words
        ]
    else:
        inputs = [ColSpec(DataType.string, name) for name in _text_columns(model)]
    parameters = ParamSchema([ParamSpec("threshold", DataType.double, THRESHOLD)])
    logger = logging.getLogger("mlflow")
    level = logger.level
    logger.setLevel(logging.ERROR)  # It advises on examples, which would quote a document.
    try:
        with warnings.catch_warnings(action="ignore"):
            save_model(
                str(target),
                python_model=str(script),
                artifacts={"model": str(model_folder)},
                signature=ModelSignature(Schema([*inputs]), _OUTPUTS, parameters),
                pip_requirements=[
                    f"noisyor{'[tfds]' * (model.encoder.tokenizer == 'tftext')}=={__version__}"
                ],
            )
    finally:
        logger.setLevel(level)
    return target
