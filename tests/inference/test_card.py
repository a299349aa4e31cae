"""The card's own path, with real CuPy and NVRTC over a mock driver.

CuPy must be imported after the driver is in place, so the checks run in a process of their own.
"""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from noisyor import InputError
from noisyor.inference.cuda_engine.check import find_disagreement
from noisyor.inference.cuda_engine.engine import CudaEngine
from noisyor.inference.cuda_engine.host import Host
from noisyor.inference.engines import EngineChoice
from noisyor.inference.interface import Inference
from noisyor.training.fit import fit
from noisyor.training.settings import DEFAULT_TRAINING, TrainSettings
from tests import corpora, cuda_workout, mock_driver, oracles

NETWORK = oracles.layered_network(0)
ROWS = NETWORK.sample(2000, 0)[0]


def _card(driver, free):
    from noisyor.inference.cuda_engine.card import Card

    driver.capacity = driver.used + free
    return Card()


def its_kernels_give_the_hosts_bits_and_numbas_answers(driver, patch):
    expected, card = cuda_workout.digest(Host()), _card(driver, 2**28)
    assert cuda_workout.digest(card) == expected
    assert find_disagreement(card) is None
    card = _card(driver, 2**28)
    card.resident_bytes, card.most_shared_bytes, card.scratch_bytes = 0, 0, 20_000
    assert cuda_workout.digest(card) == expected


def a_whole_fit_has_the_hosts_bits(driver, patch):
    settings, corpus = replace(DEFAULT_TRAINING, batch_size=100), corpora.held(ROWS, 700)
    start, engine = oracles.layered_network(0, (60, 20)), EngineChoice("cuda", 1)
    assert engine.make(start.structure).description == "cuda, on mock card"
    found = fit(corpus, start, settings, 0, engine)
    patch.setenv("NOISYOR_CUDA_HOST", "1")
    np.testing.assert_array_equal(
        found.parameters, fit(corpus, start, settings, 0, engine).parameters
    )


def a_step_fills_the_card_and_copies_only_its_batch(driver, patch):
    engine = CudaEngine(NETWORK.structure, _card(driver, 2**28))
    steps = corpora.adam_steps(engine, NETWORK, corpora.held(ROWS), TrainSettings(4, 4, None))
    assert next(steps).state.batch_rows == 2 * 32 * 8  # Two rows for each block that it can hold.
    driver.copies.clear()
    *_, last = steps
    assert driver.copies == {"up": 6}  # The first step had already sent the second's.
    assert (np.asarray(last.state.moments.parameters) != NETWORK.parameters).mean() > 0.9


def scratch_and_pool_stay_within_their_shares(driver, patch):
    card = _card(driver, free := 2**23)
    engine, before = CudaEngine(NETWORK.structure, card), driver.used
    driver.peak = 0
    for batch in engine.feed(oracles.as_documents(ROWS[:n]) for n in (9, 60, 400, 500, 600, 700)):
        engine.begin(NETWORK.parameters, batch, Inference())  # Nothing waits for these.
    assert free / 16 < driver.peak - before < free / 8 + free / 16
    with pytest.raises(InputError, match="mock card has too little free memory"):
        card.empty(free * 7 // 8, np.uint8)


def another_program_that_fills_the_card_gets_a_plain_error(driver, patch):
    engine = CudaEngine(NETWORK.structure, _card(driver, 2**28))
    driver.capacity = driver.used
    with pytest.raises(InputError, match="stop other programs"):
        engine.infer(NETWORK.parameters, oracles.as_documents(ROWS), Inference())


CHECKS = [
    its_kernels_give_the_hosts_bits_and_numbas_answers,
    a_whole_fit_has_the_hosts_bits,
    a_step_fills_the_card_and_copies_only_its_batch,
    scratch_and_pool_stay_within_their_shares,
    another_program_that_fills_the_card_gets_a_plain_error,
]


def test_the_cards_path_over_a_mock_driver(tmp_path):
    if not (mock_driver.CUPY.is_dir() or os.environ.get("CI")):
        pytest.skip("`make setup` installs CuPy for this")
    variables = os.environ | {"CUPY_CACHE_DIR": str(tmp_path), "JAX_PLATFORMS": "cpu"}
    command = [sys.executable, "-m", "tests.inference.test_card"]
    result = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=600)
    assert (result.returncode, result.stderr) == (0, ""), result.stderr
    assert result.stdout.split() == [check.__name__ for check in CHECKS]


if __name__ == "__main__":
    mock = mock_driver.install()
    for check in CHECKS:
        mock.capacity = mock.used + 2**28
        with pytest.MonkeyPatch.context() as monkeypatch:
            check(mock, monkeypatch)
        print(check.__name__, flush=True)
