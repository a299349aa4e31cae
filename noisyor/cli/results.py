"""A finished run's scores, for the terminal."""

from noisyor import paths, storage
from noisyor.pipeline.run.folder import RunFolder


def describe_results(out: str) -> str:
    folder = paths.as_path(out)
    metrics = storage.read_json(folder / "metrics.json")
    detail = f"max-product {metrics['test_elbo_mp']:.2f}, VI {metrics['test_elbo_vi']:.2f}"
    last = f"Model              {folder / 'model'}"
    if seeds := metrics.get("seeds"):
        error = metrics["stderr"]["test_elbo"]
        detail = "one seed" if error is None else f"{len(seeds)} seeds, standard error {error:.2f}"
        last = f"Models, reports    {folder / 'seeds'}"
    elif (folder / "report.html").is_file():
        last += f"\nReport             {folder / 'report.html'}"
    if metrics.get("topics_shown") == 0:
        return f"No topics were found, so the model is only the words' frequencies.\n{last}"
    if "test_coherence" in metrics:
        last = f"Coherence          {metrics['test_coherence']:9.2f} (NPMI, from -1 to 1)\n{last}"
    return (
        f"Test Elbo          {metrics['test_elbo']:9.2f} nats a document ({detail})\n"
        f"Independent words  {metrics['test_independent']:9.2f}\n"
        f"Topics on          {metrics['test_topics_on']:9.2f} a document\n{last}"
    )


def list_reports(out: str) -> str:
    folder = paths.as_path(out)
    members = (folder / f"seeds/{seed}" for seed in RunFolder(folder).stored_seeds())
    reports = (each / "report.html" for each in (folder, *members))
    return "\n".join(str(report) for report in reports if report.is_file())
