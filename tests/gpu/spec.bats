#!/usr/bin/env bats
# Drafts and T1 problems, on this machine's GPU.
load ../e2e/helpers/common

setup() { isolate; }

@test "an elementwise kernel's draft tunes as it is" {
    cat >axpy.cu <<'END'
#ifndef ITEMS
#define ITEMS 2
#endif
template <typename T> __global__ void axpy(int n, T a, const T *x, T *y) {
    int first = (blockIdx.x * blockDim.x + threadIdx.x) * ITEMS;
    for (int i = first; i < n && i < first + ITEMS; i++)
        y[i] += a * x[i];
}
END
    tunectl init axpy.cu
    run -0 --separate-stderr tunectl run axpy.cu --json --strategy exhaustive
    assert_equal "$(count_events trial) $(count_events trial '.status == "ok"')" "15 15"
}

@test "a T1 problem gets Kernel Tuner's grid, macros and constant memory" {
    cat >sum.cu <<'END'
#ifndef kernel_tuner
#define block_size_x 1
#endif
__constant__ float taps[4];
__global__ void sum(float *y, const float *unused) {
    int i = blockIdx.x * block_size_x + threadIdx.x;
    float total = i * block_size_y;
#pragma unroll loop_unroll_factor_k
    for (int k = 0; k < 4; k++)
        total += taps[k];
    if (i < 1000)
        y[i] = total;
}
END
    cat >sum.json <<'END'
{"ConfigurationSpace": {"TuningParameters": [
  {"Name": "block_size_x", "Type": "int", "Values": "[32 * i for i in range(1, 4)]"},
  {"Name": "loop_unroll_factor_k", "Type": "int", "Values": "[0, 2]"}]},
 "KernelSpecification": {"Language": "CUDA", "KernelName": "sum", "KernelFile": "sum.cu", "ProblemSize": [1000],
  "Arguments": [
   {"Name": "y", "Type": "float", "MemoryType": "Vector", "Size": "ProblemSize[0]", "FillType": "Constant", "FillValue": 0, "Output": 1},
   {"Name": "taps", "Type": "float", "MemoryType": "Vector", "AccessType": "ReadOnly", "MemType": "Constant", "Size": 4, "FillType": "Constant", "FillValue": 2}],
  "ReferenceArguments": [{"Name": "sums", "TargetName": "y", "FillType": "Generator", "DataSource": "i + 8"}]}}
END
    run -0 --separate-stderr tunectl run sum.json --json --strategy exhaustive
    assert_equal "$(count_events trial) $(count_events trial '.status == "ok"')" "6 6"
    assert_equal "$(events best .verified)" reference
}
