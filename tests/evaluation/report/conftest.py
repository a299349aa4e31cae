import pytest

from tests.commands import succeed
from tests.evaluation.report import planted


@pytest.fixture(scope="session")
def reviews(tmp_path_factory):
    """A folder with `model`, `reviews.csv` and their `report.html`."""
    folder = tmp_path_factory.mktemp("reviews")
    planted.model().save(folder / "model")
    planted.reviews().to_csv(folder / "reviews.csv", index=False)
    kept = [f"--keep={name}" for name in planted.COLUMNS]
    source, out = folder / "reviews.csv", folder / "report.html"
    succeed("report", folder / "model", source, "--text-column=text", *kept, "--out", out)
    return folder


@pytest.fixture
def opened(page, reviews):
    page.goto((reviews / "report.html").as_uri())
    return page
