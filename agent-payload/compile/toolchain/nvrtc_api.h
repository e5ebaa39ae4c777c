/* The part of NVRTC that is used, declared here so that tunectl builds without CUDA.
 * tests/e2e/check.bats holds it against the toolkit's header. */
#pragma once

#include <stddef.h>

#ifndef NVRTC_API_TYPES_GIVEN
typedef int nvrtcResult;
typedef struct nvrtc_program *nvrtcProgram;
#endif

#define NVRTC_RESULTS(X)                                                                           \
    X(SUCCESS, 0)                                                                                  \
    X(ERROR_OUT_OF_MEMORY, 1)                                                                      \
    X(ERROR_INVALID_OPTION, 5)                                                                     \
    X(ERROR_BUILTIN_OPERATION_FAILURE, 7)

#define NVRTC_FUNCTIONS(X)                                                                         \
    X(const char *, nvrtcGetErrorString, nvrtcResult)                                              \
    X(nvrtcResult, nvrtcCreateProgram, nvrtcProgram *, const char *, const char *, int,            \
      const char *const *, const char *const *)                                                    \
    X(nvrtcResult, nvrtcDestroyProgram, nvrtcProgram *)                                            \
    X(nvrtcResult, nvrtcAddNameExpression, nvrtcProgram, const char *)                             \
    X(nvrtcResult, nvrtcCompileProgram, nvrtcProgram, int, const char *const *)                    \
    X(nvrtcResult, nvrtcGetProgramLogSize, nvrtcProgram, size_t *)                                 \
    X(nvrtcResult, nvrtcGetProgramLog, nvrtcProgram, char *)                                       \
    X(nvrtcResult, nvrtcGetPTXSize, nvrtcProgram, size_t *)                                        \
    X(nvrtcResult, nvrtcGetPTX, nvrtcProgram, char *)                                              \
    X(nvrtcResult, nvrtcGetCUBINSize, nvrtcProgram, size_t *)                                      \
    X(nvrtcResult, nvrtcGetCUBIN, nvrtcProgram, char *)                                            \
    X(nvrtcResult, nvrtcGetLoweredName, nvrtcProgram, const char *, const char **)
