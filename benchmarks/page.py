"""How long a report of 3,000 topics, with its examples and two kept columns, takes to open."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import psutil
from playwright.sync_api import sync_playwright

from noisyor import NoisyOR

_TOPICS = 2700
_THEMES = 300
_WORDS = 20_000


def _write_report(path: Path) -> None:
    random = np.random.default_rng(0)
    edges = [
        (f"topic {topic}", f"w{word}", 0.6)
        for topic in range(_TOPICS)
        for word in random.choice(_WORDS, 25, replace=False)
    ]
    edges += [(f"theme {topic % _THEMES}", f"topic {topic}", 0.3) for topic in range(_TOPICS)]
    edges += [("", name, 0.001) for name in {name for edge in edges for name in edge[:2]}]
    model = NoisyOR(network=edges, random_state=0)
    rows = model.sample(10_000)[0]
    columns = {"year": random.integers(1800, 2020, 10_000), "party": np.arange(10_000) % 5}
    model.report(rows, path, columns)


def _cpu_seconds() -> float:
    """Of the browser's processes and their driver."""
    children = psutil.Process().children(recursive=True)
    return sum(sum(child.cpu_times()[:4]) for child in children)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        _write_report(path := Path(scratch) / "report.html")
        print(f"{path.stat().st_size / 1e6:.1f} MB")
        for kind, program, channel in [
            (playwright.chromium, "chromium", None),
            (playwright.firefox, "firefox-esr", "moz-firefox"),
        ]:
            browser, seconds = (
                kind.launch(executable_path=shutil.which(program), channel=channel),
                [],
            )
            for _ in range(3):
                page, began = browser.new_page(), _cpu_seconds()
                page.goto(path.as_uri())
                page.wait_for_selector("#name")
                seconds.append(_cpu_seconds() - began)
            print(f"{program}: {np.median(seconds):.2f} s of CPU")
            browser.close()


if __name__ == "__main__":
    main()
