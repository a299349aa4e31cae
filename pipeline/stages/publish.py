"""After the stages: what a finished run shows in MLflow."""

from noisyor import storage
from noisyor.pipeline.stages.context import Run
from noisyor.pipeline.tracking.tracker import Tracker, device_tags
from noisyor.topics.listing import topic_records, topics_as_text
from noisyor.topics.model import TopicModel
from noisyor.training.history import points


def publish(run: Run, model: TopicModel, tracker: Tracker, pages: dict[str, str]) -> None:
    """Give the tracker everything that a finished run has to show, and `pages` by file name."""
    metrics, history = storage.read_json(run.folder.metrics), run.history()
    finals = {name: value for name, value in metrics.items() if name.startswith("test_")}
    finals |= {f"seconds_{stage}": seconds for stage, seconds in metrics["seconds"].items()}
    for layer, quality in enumerate(metrics["layer_quality"], 1):
        finals |= {f"layer_{layer}_{name}": value for name, value in quality.items()}
    topics = topics_as_text(topic_records(model)) + "\n"
    curves = [*history.points, *points(metrics["steps"], finals)]
    tracker.finish(curves, run.tags | device_tags(history.devices), pages | {"topics.txt": topics})
