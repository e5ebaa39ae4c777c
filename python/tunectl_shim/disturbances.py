"""Two small kernels that make a launch less sheltered. They are PTX, which the driver compiles."""

from __future__ import annotations

import ctypes
import functools
from typing import Any

from .device import call

PTX = b"""
.version 6.4
.target sm_70
.address_size 64
.extern .shared .align 4 .b32 cells[];

// Fills `bytes` of shared memory with ones, which are a NaN in every real type.
.visible .entry poison(.param .u32 bytes) {
    .reg .u32 %at, %end, %step, %base;
    .reg .pred %more;
    mov.u32 %base, cells;
    ld.param.u32 %end, [bytes];
    add.u32 %end, %end, %base;
    mov.u32 %at, %tid.x;
    mad.lo.u32 %at, %at, 4, %base;
    mov.u32 %step, %ntid.x;
    shl.b32 %step, %step, 2;
again:
    st.volatile.shared.u32 [%at], 0xffffffff;
    add.u32 %at, %at, %step;
    setp.lt.u32 %more, %at, %end;
    @%more bra again;
    ret;
}

// Keeps its warps busy for that many cycles.
.visible .entry crowd(.param .u32 cycles) {
    .reg .u32 %span, %first, %now;
    .reg .pred %early;
    ld.param.u32 %span, [cycles];
    mov.u32 %first, %clock;
again:
    mov.u32 %now, %clock;
    sub.u32 %now, %now, %first;
    setp.lt.u32 %early, %now, %span;
    @%early bra again;
    ret;
}
"""
MULTIPROCESSORS, MOST_SHARED_BYTES = 16, 97  # attributes of a device
DYNAMIC_SHARED_BYTES, SHARED_CARVEOUT = 8, 9  # and of a function
BLOCKS_PER_SM = 4  # one at a time fits, so the first of them spread over all
CROWD_CYCLES = 600_000  # it outlasts Python's way to the launch


class Disturber:
    def __init__(self) -> None:
        import torch

        self.cuda, self.crowds = torch.cuda, 0
        self.second_stream = torch.cuda.Stream()
        self.gpu, self.module = ctypes.c_int(), ctypes.c_void_p()
        call("cuCtxGetDevice", ctypes.byref(self.gpu))
        call("cuModuleLoadData", ctypes.byref(self.module), PTX)
        self.sm_count = self.attribute(MULTIPROCESSORS)
        self.shared_bytes = self.attribute(MOST_SHARED_BYTES)
        self.poison_kernel = self.function(b"poison", DYNAMIC_SHARED_BYTES, self.shared_bytes)
        # Otherwise a kernel that needs much shared memory would wait for it to end.
        self.crowd_kernel = self.function(b"crowd", SHARED_CARVEOUT, 100)

    def attribute(self, number: int) -> int:
        value = ctypes.c_int()
        call("cuDeviceGetAttribute", ctypes.byref(value), number, self.gpu)
        return value.value

    def function(self, name: bytes, attribute: int, value: int) -> ctypes.c_void_p:
        function = ctypes.c_void_p()
        call("cuModuleGetFunction", ctypes.byref(function), self.module, name)
        call("cuFuncSetAttribute", function, attribute, value)
        return function

    def launch(
        self, function: Any, blocks: int, threads: int, shared: int, stream: Any, argument: int
    ) -> None:
        value = ctypes.c_uint32(argument)
        arguments = (ctypes.c_void_p * 1)(ctypes.addressof(value))
        handle = ctypes.c_void_p(stream.cuda_stream)
        call(
            "cuLaunchKernel", function, blocks, 1, 1, threads, 1, 1, shared, handle, arguments, None
        )

    def poison_shared_memory(self) -> None:
        blocks, size = BLOCKS_PER_SM * self.sm_count, self.shared_bytes
        self.launch(self.poison_kernel, blocks, 1024, size, self.cuda.current_stream(), size)

    def crowd(self) -> None:
        """Each time with another count of warps, so that the kernel's own fall out of step."""
        self.crowds += 1
        threads = 32 * (1 + self.crowds % 7)
        self.launch(self.crowd_kernel, self.sm_count, threads, 0, self.second_stream, CROWD_CYCLES)


@functools.cache
def disturber() -> Disturber:
    """One serves the process."""
    return Disturber()
