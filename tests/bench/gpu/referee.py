"""Compiles and times configs with none of tunectl's code.

referee.py compile SPACE           seconds to compile every config alone, on all cores
referee.py time SPACE CONFIGS      the median time of each, interleaved, after an L2 flush
referee.py launch SPACE CONFIGS    a few plain launches of each, for a profiler
"""

import ctypes
import json
import multiprocessing
import os
import statistics
import sys
import time

from cuda.bindings import driver, nvrtc
from spaces import NAMED

FLUSH = """extern "C" __global__ void flush(int4 *p) {
    int4 v = p[blockIdx.x * 256 + threadIdx.x];
    if (v.x | v.y | v.z | v.w) p[0] = v;
}"""
FLUSH_BYTES = 1 << 30  # long enough for the launch behind it to be queued in time


def call(function, *arguments):
    status, *results = function(*arguments)
    assert int(status) == 0, (function, status)
    return results[0] if results else None


def cubin_of(source, config):
    include = os.environ.get("CUDA_HOME", "/usr/local/cuda") + "/include"
    options = [f"-arch={os.environ['BENCH_ARCH']}", "--std=c++17", f"-I{include}"]
    options += [f"-D{name}={value}" for name, value in config.items()]
    program = call(nvrtc.nvrtcCreateProgram, source.encode(), b"kernel.cu", 0, [], [])
    call(nvrtc.nvrtcCompileProgram, program, len(options), [option.encode() for option in options])
    cubin = b" " * call(nvrtc.nvrtcGetCUBINSize, program)
    call(nvrtc.nvrtcGetCUBIN, program, cubin)
    call(nvrtc.nvrtcDestroyProgram, program)
    return cubin


def compile_all(space, configs):
    with multiprocessing.get_context("fork").Pool(len(os.sched_getaffinity(0))) as pool:
        return pool.starmap(cubin_of, [(space.source, config) for config in configs], 1)


def launcher(cubin, name, grid, block, addresses):
    function = call(driver.cuModuleGetFunction, call(driver.cuModuleLoadData, cubin), name.encode())
    arguments = (tuple(int(a) for a in addresses), (ctypes.c_void_p,) * len(addresses))
    return lambda: call(driver.cuLaunchKernel, function, *grid, *block, 0, 0, arguments, 0)


def launchers(space, configs, cubins):
    call(driver.cuInit, 0)
    call(driver.cuCtxSetCurrent, call(driver.cuDevicePrimaryCtxRetain, call(driver.cuDeviceGet, 0)))
    addresses = []
    for array in space.arrays():
        addresses.append(call(driver.cuMemAlloc, array.nbytes))
        call(driver.cuMemcpyHtoD, addresses[-1], array, array.nbytes)
    return [
        launcher(cubin, space.kernel, *space.launch(c), addresses)
        for c, cubin in zip(configs, cubins)
    ]


def time_all(launches):
    ballast = call(driver.cuMemAlloc, FLUSH_BYTES)
    call(driver.cuMemsetD8, ballast, 0, FLUSH_BYTES)
    flush = launcher(
        cubin_of(FLUSH, {}), "flush", (FLUSH_BYTES // 4096, 1, 1), (256, 1, 1), [ballast]
    )
    start, end = call(driver.cuEventCreate, 0), call(driver.cuEventCreate, 0)
    times = [[] for _ in launches]
    deadline = time.time() + 2
    while len(times[0]) < 6 or time.time() < deadline:
        for launch, samples in zip(launches, times):
            flush()
            call(driver.cuEventRecord, start, 0)
            launch()
            call(driver.cuEventRecord, end, 0)
            call(driver.cuEventSynchronize, end)
            samples.append(call(driver.cuEventElapsedTime, start, end))
    return [statistics.median(samples[1:]) for samples in times]


def main(what, name, configs=None):
    space = NAMED[name]
    if what == "compile":
        start = time.time()
        compile_all(space, space.configs())
        return time.time() - start
    configs = json.loads(configs)
    if what == "time":
        return time_all(launchers(space, configs, compile_all(space, configs)))
    for launch in launchers(space, configs, [cubin_of(space.source, c) for c in configs]) * 7:
        launch()
    return call(driver.cuCtxSynchronize)


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])))
