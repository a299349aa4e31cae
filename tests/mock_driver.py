"""Real CuPy and NVRTC over a driver whose card is the host's memory and the kernels' host build.

It shows that the calls are right, and says nothing of speed. Work on the default stream is put off
until something waits for it, and other streams run at once, so a missing wait gives wrong answers.
`python -m tests.mock_driver MODULE ARGUMENTS...` runs a module over it.
"""

import ctypes
import mmap
import runpy
import sys
import traceback
from collections import Counter, deque
from pathlib import Path

import numpy as np

CUPY = Path(sys.prefix) / "cupy"  # Where `make setup` puts it, apart from any that a GPU needs.

_OUT_OF_MEMORY, _NOT_SUPPORTED = 2, 801
_TO_THE_HOST = 2
_ON_THE_CPU, _ON_A_GPU = 1, 2  # DLPack's device types.
_DEFAULT_STREAMS = (0, 1)
_JAXS_STREAM = 99
_ATTRIBUTES = {  # An H100's, but for the number of multiprocessors.
    16: 8,  # MultiProcessorCount
    39: 2048,  # MaxThreadsPerMultiProcessor
    75: 9,  # ComputeCapabilityMajor
    81: 228 * 1024,  # MaxSharedMemoryPerMultiprocessor
    97: 227 * 1024,  # MaxSharedMemoryPerBlockOptin
}


def _put(address, value, kind=ctypes.c_size_t):
    kind.from_address(address).value = value


class Driver:
    """Its methods have the names of CUDA's functions, and None is success."""

    def __init__(self, capacity):
        self.capacity, self.peak, self.copies = capacity, 0, Counter()
        self._memory, self._pinned, self._handles = {}, [], [None] * 100
        self._queue, self._n_done, self._events = deque(), 0, {}
        self._text = ctypes.create_string_buffer(b"an error of the mock driver")

    @property
    def used(self):
        return sum(map(len, self._memory.values()))

    def _new(self, out, thing=None):
        _put(out, len(self._handles))
        self._handles.append(thing)

    def _on(self, stream, work):
        self._queue.append(work) if stream in _DEFAULT_STREAMS else work()

    def _wait(self, n_done=None):
        while self._queue and (n_done is None or self._n_done < n_done):
            self._n_done += 1
            self._queue.popleft()()

    def _check(self, first, size):
        assert any(a <= first <= a + len(pages) - size for a, pages in self._memory.items())

    def cudaGetDeviceCount(self, out):
        _put(out, 1, ctypes.c_int)

    def cudaGetDevice(self, out):
        _put(out, 0, ctypes.c_int)

    def cudaRuntimeGetVersion(self, out):
        _put(out, 12090, ctypes.c_int)

    cudaDriverGetVersion = cudaRuntimeGetVersion

    def cudaDeviceGetAttribute(self, out, attribute, device):
        _put(out, _ATTRIBUTES.get(attribute, 0), ctypes.c_int)

    def cudaGetDeviceProperties(self, out, device):
        ctypes.memmove(out, b"mock card\0", 10)

    def cudaGetErrorName(self, error):
        return ctypes.addressof(self._text)

    cudaGetErrorString = cudaGetErrorName

    def cudaMemGetInfo(self, free, total):
        _put(free, self.capacity - self.used), _put(total, self.capacity)

    def cudaMalloc(self, out, size):
        if self.used + size > self.capacity:
            return _OUT_OF_MEMORY
        pages = np.frombuffer(mmap.mmap(-1, size), np.uint8)
        pages[:] = 0x5A
        self._memory[pages.ctypes.data] = pages
        self.peak = max(self.peak, self.used)
        return _put(out, pages.ctypes.data)

    def cudaFree(self, address):
        self._wait()
        self._memory.pop(address, None)

    def cudaHostAlloc(self, out, size, flags):
        self._pinned.append(ctypes.create_string_buffer(size))
        _put(out, ctypes.addressof(self._pinned[-1]))

    def cudaPointerGetAttributes(self, out, address):
        self._check(address, 1)
        _put(out, 2, ctypes.c_int), _put(out + 4, 0, ctypes.c_int)  # Device memory, of the first.

    def cudaMemsetAsync(self, first, value, size, stream):
        self._check(first, size)
        self._on(stream, lambda: ctypes.memset(first, value, size))

    def cudaMemcpyAsync(self, target, source, size, kind, stream):
        self._check(source if kind == _TO_THE_HOST else target, size)
        self.copies[{1: "up", _TO_THE_HOST: "down"}.get(kind, "within")] += 1
        self._on(stream, lambda: ctypes.memmove(target, source, size))

    def cudaMemcpy(self, target, source, size, kind):
        self.cudaMemcpyAsync(target, source, size, kind, 0)
        self._wait()

    def cudaStreamCreateWithFlags(self, out, *options):
        self._new(out)

    cudaStreamCreateWithPriority = cudaEventCreateWithFlags = cudaStreamCreateWithFlags

    def cudaStreamIsCapturing(self, stream, out):
        _put(out, 0, ctypes.c_int)

    def cudaStreamSynchronize(self, stream):
        self._wait(None if stream in _DEFAULT_STREAMS else 0)

    def cudaEventRecord(self, event, stream):
        self._events[event] = (self._n_done + len(self._queue)) * (stream in _DEFAULT_STREAMS)

    def cudaEventSynchronize(self, event):
        self._wait(self._events[event])

    def cudaStreamWaitEvent(self, stream, event, flags):
        self._wait(self._events[event])

    def cuCtxGetCurrent(self, out):
        _put(out, 1)

    def cuModuleLoadData(self, out, image):
        assert ctypes.string_at(image, 4) == b"\x7fELF"  # NVRTC's own binary for the card.
        self._new(out)

    def cuModuleGetFunction(self, out, module, name):
        self._new(out, {"name": ctypes.string_at(name).decode(), "shared": 48 * 1024})

    def cuFuncSetAttribute(self, function, attribute, value):
        assert value <= _ATTRIBUTES[97]
        self._handles[function]["shared"] = value

    def cuLaunchKernel(self, function, *launch):
        from noisyor.inference.cuda_engine import device, host, source, structs

        (blocks, _, _, lanes, _, _, shared, stream, arguments, _) = launch
        kernel = self._handles[function]
        assert blocks > 0 == lanes % 32
        assert 0 < lanes <= source.MOST_LANES
        assert shared <= kernel["shared"]
        size = structs.layout(device._JOBS[kernel["name"]]).itemsize
        job = ctypes.string_at(ctypes.c_size_t.from_address(arguments).value, size)
        self._on(stream, lambda: host._compiled(())[kernel["name"]](job, min(blocks, 2), 1, shared))

    def _nothing(self, *arguments):
        pass

    cudaSetDevice = cudaGetLastError = cudaFreeHost = cuModuleUnload = _nothing
    cudaEventDestroy = cudaStreamDestroy = _nothing


def _python(name, result, *arguments):
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


_name_of = _python("PyCapsule_GetName", ctypes.c_char_p, ctypes.py_object)
_pointer_of = _python("PyCapsule_GetPointer", ctypes.c_size_t, ctypes.py_object, ctypes.c_char_p)
_point = _python("PyCapsule_SetPointer", ctypes.c_int, ctypes.py_object, ctypes.c_void_p)


def _stand_in(driver, name, capsule):
    """A C function with the signature that Cython has written in the capsule's name."""
    listed = _name_of(capsule).decode().partition("(")[2].rstrip(")").split(", ")
    is_narrow = (kind.endswith(("int", "attribute", "Attr", "Kind")) for kind in listed)
    kinds = [ctypes.c_uint if narrow else ctypes.c_size_t for narrow in is_narrow]

    def call(*arguments):
        try:
            return getattr(driver, name)(*arguments) or 0
        except Exception:
            traceback.print_exc()
            return _NOT_SUPPORTED

    function = ctypes.CFUNCTYPE(ctypes.c_size_t, *kinds)(call)
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(function))  # CuPy calls some as Python ends.
    return function


class _Relabelled:
    """An array's DLPack tensor, with the other device's type. JAX has only the CPU here."""

    def __init__(self, array, device_type, **options):
        self._array, self._device_type, self._options = array, device_type, options

    def __dlpack_device__(self):
        return self._device_type, 0

    def __dlpack__(self, **_):
        capsule = self._array.__dlpack__(**self._options)
        _put(_pointer_of(capsule, b"dltensor") + 8, self._device_type, ctypes.c_int)
        return capsule


def install(capacity=2**30):
    """Call it before anything imports CuPy, which copies the functions' addresses."""
    sys.path.append(str(CUPY))
    from cuda.bindings import cydriver, cyruntime

    driver = Driver(capacity)
    for name, capsule in (cydriver.__pyx_capi__ | cyruntime.__pyx_capi__).items():
        _point(capsule, _stand_in(driver, name, capsule))

    import cupy
    import jax

    from noisyor.inference.cuda_engine.card import Card

    to_cupy, to_jax = cupy.from_dlpack, jax.dlpack.from_dlpack
    cupy.from_dlpack = lambda array: to_cupy(_Relabelled(array, _ON_A_GPU))
    jax.dlpack.from_dlpack = lambda a: to_jax(
        _Relabelled(a, _ON_THE_CPU, stream=_JAXS_STREAM) if isinstance(a, cupy.ndarray) else a
    )
    Card.shares_with_jax = lambda self: True
    return driver


if __name__ == "__main__":
    install()
    del sys.argv[0]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
