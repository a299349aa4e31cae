"""Which MLflow store a run logs to, and how to reach it."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from noisyor.errors import InputError
from noisyor.pipeline import environment
from noisyor.progress import Progress

_SQLITE = "sqlite:///"


@dataclass(frozen=True)
class TrackingUri:
    """The driver's MLflow settings. They travel with a worker's arguments, which Ray never logs."""

    address: str = field(repr=False)
    variables: dict[str, str] = field(repr=False)
    parent: str | None = None  # A sweep's run.

    @classmethod
    def from_environment(cls) -> "TrackingUri":
        # MLflow would prefer an old ./mlruns, where a bare `mlflow ui` prefers this database.
        uri = os.environ.get("MLFLOW_TRACKING_URI") or "sqlite:///mlflow.db"
        if uri.startswith(_SQLITE):
            uri = f"{_SQLITE}{Path(uri.removeprefix(_SQLITE)).absolute()}"
        return cls(uri, {k: v for k, v in os.environ.items() if k.startswith("MLFLOW_")})

    @property
    def is_server(self) -> bool:
        return not self.address.startswith((_SQLITE, "file:", "/", "."))

    def connect(self) -> Any:
        os.environ.update(self.variables)
        environment.apply_defaults()
        import mlflow

        return mlflow.MlflowClient(self.address)


def check_server(uri: TrackingUri, progress: Progress) -> None:
    with progress.task("Checking the tracking server"):
        try:
            uri.connect().search_experiments(max_results=1)
        except Exception as error:
            raise InputError(
                f"The tracking server does not answer ({describe_failure(error)}); mend "
                "MLFLOW_TRACKING_URI or its credentials, or add --set tracking.enabled=false."
            ) from None


def describe_failure(error: Exception) -> str:
    """The start of the message, without the password that an address may hold."""
    return re.sub(r"://\S*@", "://", " ".join(str(error).split()))[:200] or type(error).__name__
