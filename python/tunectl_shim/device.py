"""The GPU that the program uses, and timing on it in the manner of platform/cuda/timing.c."""

from __future__ import annotations

import ctypes
import functools
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

GATE_PATIENCE_S = 0.5
IDLE_S = 0.5  # after this long without work, a GPU may have lowered its clocks
WAKE_UP_S = 0.01
HOST_MEMORY_MAPPED = 2


@functools.cache
def driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def call(name: str, *arguments: Any) -> None:
    if status := getattr(driver(), name)(*arguments):
        raise RuntimeError(f"{name} failed with CUDA error {status}")


def holds(tensor: Any) -> bool:
    return bool(tensor.is_cuda)


def is_capturing() -> bool:
    """Launches then only go into a graph."""
    torch = sys.modules.get("torch")
    return bool(torch and torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing())


def room() -> int:
    """The bytes that PyTorch could still allocate."""
    import torch

    cached = torch.cuda.memory_reserved() - torch.cuda.memory_allocated()
    return int(torch.cuda.mem_get_info()[0] + cached)


def model() -> tuple[str, int]:
    """Its name and its count of multiprocessors."""
    import torch

    properties = torch.cuda.get_device_properties(torch.cuda.current_device())
    return properties.name, properties.multi_processor_count


class Gate:
    """Holds a stream until all is queued behind it, so that Python's slowness is not timed."""

    def __init__(self) -> None:
        host, self.address = ctypes.c_void_p(), ctypes.c_uint64()
        call("cuMemHostAlloc", ctypes.byref(host), ctypes.c_size_t(4), HOST_MEMORY_MAPPED)
        call("cuMemHostGetDevicePointer_v2", ctypes.byref(self.address), host, 0)
        self.word = ctypes.c_uint32.from_address(host.value or 0)
        self.word.value = self.ticket = 0
        self.was_forced = False
        threading.Thread(target=self.guard, daemon=True).start()

    def guard(self) -> None:
        """Ends the deadlock of a launch that waits for its own stream."""
        while True:
            ticket = self.ticket
            time.sleep(GATE_PATIENCE_S)
            if self.ticket == ticket != self.word.value:
                self.was_forced = True
                self.open()

    def close(self, stream: int) -> None:
        self.ticket += 1
        self.was_forced = False
        call("cuStreamWaitValue32_v2", ctypes.c_void_p(stream), self.address, self.ticket, 0)

    def open(self) -> None:
        self.word.value = self.ticket


class Stopwatch:
    gate: Gate | None = None  # one serves the process

    def __init__(self) -> None:
        import torch

        self.cuda = torch.cuda
        cache_bytes = self.cuda.get_device_properties(self.cuda.current_device()).L2_cache_size
        self.ballast = torch.zeros(2 * cache_bytes // 4, dtype=torch.float32, device="cuda")
        self.start, self.end = (self.cuda.Event(enable_timing=True) for _ in range(2))
        Stopwatch.gate = Stopwatch.gate or Gate()
        self.forced_in_a_row = 0
        self.last_run_s = -IDLE_S

    def wait(self) -> None:
        self.cuda.synchronize()

    def wake_up(self) -> None:
        start_s = time.monotonic()
        while start_s - self.last_run_s > IDLE_S and time.monotonic() - start_s < WAKE_UP_S:
            self.ballast.sum()
            self.wait()

    def time(self, launch: Callable[[], Any]) -> tuple[float, Any]:
        """The milliseconds of a launch from a cold cache, or -1 if unsure; and its outputs."""
        self.wake_up()
        driver().cuCtxResetPersistingL2Cache()  # lines loaded with evict_last outlive a flush
        gate = self.gate if self.forced_in_a_row < 3 else None
        try:
            if gate:
                gate.close(self.cuda.current_stream().cuda_stream)
            self.ballast.sum()  # reading leaves no dirty lines for the kernel to write back
            self.start.record()
            output = launch()
            self.end.record()
        finally:
            if gate:
                gate.open()
        self.wait()
        self.last_run_s = time.monotonic()
        if gate and gate.was_forced:
            self.forced_in_a_row += 1
            return -1, output
        self.forced_in_a_row *= gate is None
        return self.start.elapsed_time(self.end), output
