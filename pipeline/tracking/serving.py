"""A trained model as an MLflow model, which `mlflow models serve` can run."""

import logging
import shutil
import threading
import warnings
from copy import copy
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from mlflow.exceptions import MlflowException
from mlflow.models import ModelSignature
from mlflow.pyfunc import save_model
from mlflow.pyfunc.model import PythonModel
from mlflow.types.schema import AnyType, Array, ColSpec, DataType, ParamSchema, ParamSpec, Schema

import noisyor
from noisyor.errors import InputError, require
from noisyor.inference.engines import EngineChoice
from noisyor.preprocessing.meaning.columns import USUAL_COLUMN, read_vectors
from noisyor.preprocessing.meaning.vectors import Points
from noisyor.preprocessing.reading.columns import USUAL_NAME, joined, listed
from noisyor.topics.inputs import Texts, as_rows, as_text
from noisyor.topics.model import TopicModel, load
from noisyor.topics.tagging import ON, Tagger

# A logged model imports this, so the name must last.
_SCRIPT = """import importlib.metadata
import pathlib
import shutil
import sys
import tempfile

import mlflow

# An installed copy of the same release is better, since it has its kernels compiled.
installed = [each.version for each in importlib.metadata.distributions(name="noisyor")]
if "noisyor" not in sys.modules and {version!r} not in installed:
    sys.path.insert(0, tempfile.mkdtemp(prefix="noisyor-"))
    shutil.unpack_archive(pathlib.Path(__file__).parent / "code/noisyor.zip", sys.path[0])

from noisyor.pipeline.serving import ServedModel

mlflow.models.set_model(ServedModel())
"""
# The model brings noisyor's own code, since no index has it.
_REQUIREMENTS = [
    *("icu4py", "joblib", "msgspec", "numba", "numpy", "pandas", "pyarrow", "regex"),
    *("safetensors", "scipy"),
]
_OF_SOME_LANGUAGES = ("kiwipiepy", "pythainlp")
_OF_TFTEXT = ["tensorflow", "tensorflow-text"]
_OF_AN_ENCODER = ["sentence-transformers", "torch", "transformers"]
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


def _texts(given: Any, names: list[str]) -> Texts:
    """From a text, a list of texts or of records, a dict of columns, or a DataFrame."""
    if isinstance(given, dict):
        given = {name: np.atleast_1d(np.asarray(values, object)) for name, values in given.items()}
    try:
        frame = pd.DataFrame(np.atleast_1d(given) if np.isscalar(given) else given)
    except (TypeError, ValueError) as error:
        raise InputError(f"Pass a list of texts, or a table of them ({error}).") from error
    if len(names) == 1 and (isinstance(given, pd.Series) or list(frame.columns) in ([0], [])):
        frame = pd.DataFrame({names[0]: frame.to_numpy().ravel()})
    require(set(names) <= set(frame.columns), f"The input needs the columns {listed(names)}.")
    cells = enumerate(frame[names].itertuples(index=False))
    return Texts([joined(as_text(cell, number) for cell in row) for number, row in cells], False)


def _vector_column(model: TopicModel) -> str | None:
    """A model that has landmarks and no encoder needs each text's vector."""
    landmarks = model.encoder.landmarks
    is_needed = landmarks is not None and landmarks.encoder is None
    return model.origin.get("vector_column", USUAL_COLUMN) if is_needed else None


def _vectors(given: Any, texts: Texts, name: str) -> Points:
    frame = pd.DataFrame(np.atleast_1d(given) if np.isscalar(given) else given)
    require(name in frame.columns, f"The input needs the column {name!r}, with each text's vector.")
    return read_vectors(frame[name], texts.values, name)


class ServedModel(PythonModel):
    _skip_type_hint_validation = True  # The signature says more than hints can.

    def load_context(self, context: Any) -> None:
        self._model = load(context.artifacts["model"])
        self._tagger = Tagger(self._model.network_, ON, EngineChoice("numba"))
        self._turn = threading.Lock()  # An engine works on one batch at a time.
        # Compile before a request waits.
        blank = np.zeros((1, 0), np.int16) if _vector_column(self._model) else None
        self._tagger.tag(self._model.documents(Texts([""], True, blank)))

    def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        model = self._model
        try:
            if model.is_table:
                rows = as_rows(model_input, model.origin.get("unobserved", False))
            else:
                rows = _texts(model_input, list(_text_columns(model)))
                if name := _vector_column(model):
                    rows = rows._replace(vectors=_vectors(model_input, rows, name))
            with self._turn:
                tags = self._tagger.tag(model.documents(rows), (params or {}).get("threshold"))
        except InputError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from error
        return pd.DataFrame(pa.Table.to_pydict(tags.as_table(model.topic_names_)))


def _without_seen_words(model: TopicModel) -> TopicModel:
    """Others read a tracking server, and could check a guessed name against those hashes.

    Only novelty and growing use them, so the level of novelty that rests on them goes too.
    """
    if not model.encoder.seen:
        return model
    public = copy(model)
    public.encoder = replace(model.encoder, seen="")
    public.origin = {key: fact for key, fact in model.origin.items() if key != "held_out_novelty"}
    return public


def write_mlflow_model(model: TopicModel, scratch: Path) -> Path:
    """From code, with no pickle. Returns its folder, inside the empty folder `scratch`."""
    model_folder, script, target = (scratch / name for name in ("model", "served.py", "logged"))
    _without_seen_words(model).save(model_folder)
    script.write_text(_SCRIPT.format(version=noisyor.__version__))
    litter = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(noisyor.__file__).parent, scratch / "source/noisyor", ignore=litter)
    code = shutil.make_archive(str(scratch / "noisyor"), "zip", scratch / "source")
    # MLflow refuses a plain list for a named column, so one column of text is left undeclared.
    inputs = None
    if model.is_table:  # Any type, since a cell may be 1, true, "yes" or null.
        required = not model.origin.get("unobserved")
        inputs = Schema([ColSpec(AnyType(), name, required) for name in model.encoder.words])
    elif len(names := _text_columns(model)) > 1 and not _vector_column(model):
        inputs = Schema([ColSpec(DataType.string, name) for name in names])
    needed = _REQUIREMENTS + _OF_TFTEXT * (model.encoder.tokenizer == "tftext")
    needed += [name for name, _ in model.encoder.versions if name in _OF_SOME_LANGUAGES]
    if model.encoder.landmarks and model.encoder.landmarks.encoder:
        needed = needed + _OF_AN_ENCODER
    parameters = ParamSchema([ParamSpec("threshold", DataType.double, ON)])
    logger = logging.getLogger("mlflow")
    level = logger.level
    logger.setLevel(logging.ERROR)  # It advises on examples, which would quote a document.
    try:
        with warnings.catch_warnings(action="ignore"):
            save_model(
                str(target),
                python_model=str(script),
                artifacts={"model": str(model_folder)},
                code_paths=[code],
                signature=ModelSignature(inputs, _OUTPUTS, parameters),
                pip_requirements=[f"{name}=={version(name).partition('+')[0]}" for name in needed],
            )
    finally:
        logger.setLevel(level)
    return target
