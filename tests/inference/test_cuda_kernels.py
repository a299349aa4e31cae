"""The CUDA kernels with no GPU: compiled for one, and run on CPU threads."""

import ctypes
import os
import re
import subprocess
import sys
from dataclasses import replace
from importlib.metadata import files

import numpy as np
import pytest

from noisyor.inference.cuda_engine import host, source, structs
from noisyor.inference.cuda_engine.device import KERNELS
from noisyor.inference.cuda_engine.engine import CudaEngine
from noisyor.inference.cuda_engine.host import Host
from noisyor.inference.interface import Inference, MaxProduct, Variational
from noisyor.inference.noise import hash_ids, logistic_noise
from noisyor.network.structure import Structure
from tests import cuda_workout, oracles


def compiled_by_nvrtc(text, architecture):
    paths = [path.locate() for path in files("nvidia-cuda-nvrtc") if ".so" in path.name]
    _, nvrtc = (
        ctypes.CDLL(str(path)) for path in sorted(paths, key=str) if ".alt" not in path.name
    )
    program, options = ctypes.c_void_p(), [*source.NVRTC_OPTIONS, f"-arch={architecture}"]
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), text.encode(), b"kernels.cu", 0, None, None)
    listed = (ctypes.c_char_p * len(options))(*map(str.encode, options))
    status = nvrtc.nvrtcCompileProgram(program, len(options), listed)

    def read(what):
        size = ctypes.c_size_t()
        nvrtc[f"nvrtcGet{what}Size"](program, ctypes.byref(size))
        found = ctypes.create_string_buffer(size.value)
        nvrtc[f"nvrtcGet{what}"](program, found)
        return found.raw

    assert (status, read("ProgramLog").strip(b"\0").decode()) == (0, "")
    return read("CUBIN"), read("PTX")


@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
def test_every_kernel_compiles_for_a_card_with_the_layouts_that_python_packs(architecture):
    sizes = "".join(
        f"static_assert(sizeof({name}) == {structs.layout(name).itemsize});\n"
        for name in structs.declarations()
    )
    binary, assembly = compiled_by_nvrtc(source.program("gpu") + sizes, architecture)
    assert all(f".text.{kernel}".encode() in binary for kernel in KERNELS)
    # A 64-bit atomic on shared memory is a loop of compare-and-swap.
    assert set(re.findall(rb"\b(?:atom|red)\.shared\.\w+\.\w(\d+)", assembly)) == {b"32"}


@pytest.fixture(scope="module")
def on_one_thread():
    return cuda_workout.digest(Host())


@pytest.mark.parametrize(("blocks", "lanes"), [(1, 4), (4, 1), (2, 3), (1, 11)])
def test_any_grid_gives_the_same_bits(on_one_thread, blocks, lanes):
    assert cuda_workout.digest(Host(blocks, lanes)) == on_one_thread


@pytest.mark.parametrize("scratch_bytes", [1, 20_000])
def test_a_full_device_streams_its_rows_and_gives_the_same_bits(on_one_thread, scratch_bytes):
    device = Host(3)
    device.resident_bytes, device.most_shared_bytes, device.scratch_bytes = 0, 0, scratch_bytes
    assert cuda_workout.digest(device) == on_one_thread


@pytest.fixture
def bound_only(monkeypatch):
    """A device whose answer is every topic that the flip bound has kept."""
    text = source.program("host").replace("local.cells[topic].belief > 0 ? ON : OFF", "ON")
    monkeypatch.setattr(host, "program", lambda _: text)
    return Host(flags=("-O1",))


@pytest.mark.parametrize("power", [0, 0.5, 1])
@pytest.mark.parametrize("exposure", [0.02, 4])
def test_the_flip_bound_keeps_what_it_would_of_the_scaled_network(bound_only, exposure, power):
    for seed in range(50):
        network, inference = (
            oracles.random_network(seed, 6, 7, 0.4),
            Inference(MaxProduct(polish=False)),
        )
        rows = oracles.as_documents(oracles.some_rows(network, 8, seed))
        exposed = replace(rows, exposures=np.full(8, exposure), power=power)
        kept, expected = (
            oracles.infer(
                CudaEngine(net.structure, bound_only), net.parameters, own, inference
            ).states
            for net, own in (
                (network, exposed),
                (oracles.at_exposure(network, exposure, power), rows),
            )
        )
        np.testing.assert_array_equal(kept, expected)


def test_the_flip_bound_prunes_much_and_never_a_topic_of_the_best_state(bound_only):
    device, shares = bound_only, []
    for seed in range(300):
        network, temperature = oracles.random_network(seed, 6, 7, 0.4), seed % 2
        rows, inference = oracles.some_rows(network, 8, seed), MaxProduct(temperature, polish=False)
        arguments = (network.parameters, oracles.as_documents(rows), Inference(inference), 5)
        kept = oracles.infer(CudaEngine(network.structure, device), *arguments).states
        noise = logistic_noise(
            np.uint32(5), hash_ids(np.arange(8))[:, None], hash_ids(np.arange(6, 13))
        )
        for row, own, drawn in zip(rows, kept, temperature * noise, strict=True):
            states, joints = oracles.joint_table(network, row)
            assert (own >= states[np.argmax(joints + states @ drawn)]).all()
        shares.append(kept.mean())
    assert np.mean(shares) < 0.7


@pytest.mark.parametrize("variational", [None, Variational()])
def test_a_row_visits_no_topic_that_its_words_do_not_lead_to(monkeypatch, variational):
    """Here the log joint is the number of topics that the row has reached."""
    text, cleaning = source.program("host"), "  forget_reached(job.net, local, false);"
    counting = "job.answers.log_joints[local.row.index] = local.n_reached[0] + local.n_reached[1];"
    monkeypatch.setattr(host, "program", lambda _: text.replace(cleaning, counting + cleaning))
    nodes = np.arange(8000 + 2000)  # Four words to a topic, and ten topics to a theme.
    parents = np.where(nodes < 8000, 8000 + nodes // 4, 10_000 + (nodes - 8000) // 10)
    structure = Structure.build(8000, [2000, 200], parents, nodes)
    parameters = np.r_[np.full(10_000, 0.3), np.full(10_200, 1e-4)]
    rows = oracles.as_documents(np.arange(8000) < np.array([[0], [4], [44]]))
    engine = CudaEngine(structure, Host(flags=("-O0",)))
    found = engine.infer(parameters, rows, Inference(variational=variational))
    assert found.log_joint.tolist() == [0, 1 + 1, 11 + 2]


def sanitized(sanitizer, blocks, *damage):
    def library(name):
        return subprocess.check_output(["c++", f"-print-file-name={name}"], text=True).strip()

    runtime = library({"thread": "libtsan.so", "address": "libasan.so"}[sanitizer])
    variables = {
        "LD_PRELOAD": f"{runtime} {library('libstdc++.so')}",
        "ASAN_OPTIONS": "detect_leaks=0",
        "TSAN_OPTIONS": "halt_on_error=1",
        "OPENBLAS_NUM_THREADS": "1",
    }
    # ThreadSanitizer cannot place its shadow memory under the newer kernels' random addresses.
    command = ["setarch", "-R", "env", *(f"{name}={value}" for name, value in variables.items())]
    command += [sys.executable, "-m", "tests.cuda_workout", sanitizer, str(blocks), *damage]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ, timeout=600)


@pytest.mark.parametrize(("sanitizer", "blocks"), [("thread", 2), ("address", 1)])
def test_the_sanitizers_find_nothing(sanitizer, blocks):
    result = sanitized(sanitizer, blocks)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.strip() == cuda_workout.digest(Host(), 12)


@pytest.mark.parametrize(
    ("sanitizer", "old", "new", "report"),
    [
        ("thread", "barrier();\n    if (!is_moving)", "if (!is_moving)", "data race"),
        ("address", "(local.cells + n_topics)", "(local.cells + n_topics + 2)", "buffer-overflow"),
    ],
    ids=["a missing barrier", "an index too far"],
)
def test_the_sanitizers_do_find_a_planted_fault(sanitizer, old, new, report):
    assert report in sanitized(sanitizer, 1, old, new).stderr


def test_an_array_of_another_type_or_a_missing_field_is_not_passed_on():
    device = Host()
    fields = dict.fromkeys(["room", "used", "firsts", "counts"])
    with pytest.raises(TypeError, match="not the fields of Listing"):
        structs.pack("Listing", fields)
    with pytest.raises(TypeError, match="takes int, and not int64"):
        structs.pack("Listing", fields | {"items": device.zeros(3, "i8")})
