#!/usr/bin/env bats
load helpers/common

setup() {
    isolate
    cat >scale.c <<'END'
#ifndef STEP
#define STEP 2
#endif
void scale(int n, float a, const float *x, float *y) {
    for (int i = 0; i < n; i += STEP)
        for (int j = i; j < n && j < i + STEP; j++)
            y[j] = a * x[j];
}
END
}

@test "a file with no spec points to init, whose draft tunes as it is" {
    run -2 tunectl run scale.c
    assert_contains "$output" "tunectl init scale.c"
    run -0 tunectl init scale.c
    assert_contains "$(cat scale.tune.yml)" "# guess:"
    run -0 --separate-stderr tunectl run scale.c --json --shape N=4096
    assert_equal "$(events trial '.config.STEP' | sort | xargs)" "1 2 4"
    assert_equal "$(count_events trial '.status == "ok"')" 3
    assert_equal "$(events best .verified)" default
}

@test "init changes no file that exists, and can print instead" {
    echo "# mine" >scale.tune.yml
    run -2 tunectl init scale.c
    assert_contains "$output" "--stdout"
    run -0 tunectl init scale.c --stdout
    assert_contains "$output" "y: out f32[N]"
    assert_equal "$(cat scale.tune.yml)" "# mine"
}

@test "init drafts each kernel that has no spec comment" {
    cat >two.cu <<'END'
/* tunectl: {kernel: a, params: {B: [32]}, block: B, grid: 1, args: {y: "out f32[B]"}} */
__global__ void a(float *y) { y[threadIdx.x] = 1; }
__global__ void b(float *y, int n) { if (threadIdx.x < n) y[threadIdx.x] = 2; }
END
    run -2 tunectl init two.cu --kernel a
    assert_contains "$output" "has a spec in a comment"
    run -0 --separate-stderr tunectl init two.cu --json
    assert_equal "$(events draft .file)" two.b.tune.yml
}

@test "a bad spec is an event with its file, line and remedy" {
    printf 'params:\r\n  STEP: [1]\r\nagrs: {}\r\n' >scale.tune.yml
    run -2 --separate-stderr tunectl run scale.c --json
    assert_contains "$(events spec_error .message)" "scale.tune.yml:3: "
    assert_contains "$(events spec_error '.message + .hint')" "args"
}

@test "a header from an allowed path reaches the compiler" {
    mkdir -p project/.git lib
    echo '#define FACTOR 3' >lib/factor.h
    printf '#include "../lib/factor.h"\nvoid k(float *y) { y[0] = FACTOR; }\n' >project/k.c
    printf 'params: {P: [1]}\nargs: {y: "out f32[1]"}\nverify: {values: {y: 3}}\n' >project/k.tune.yml
    run -2 tunectl run project/k.c
    assert_contains "$output" "--allow-path"
    run -0 --separate-stderr tunectl run project/k.c --allow-path lib --json
    assert_equal "$(events best .verified)" reference
}

@test "a T1 problem is tuned within its budget, and its unused fields are named" {
    cat >scale.json <<'END'
{"General": {"OutputFile": "results"},
 "Budget": [{"Type": "ConfigurationCount", "BudgetValue": 2}],
 "ConfigurationSpace": {"TuningParameters": [{"Name": "STEP", "Type": "int", "Values": "[2**i for i in range(5)]"}]},
 "KernelSpecification": {"Language": "C", "KernelName": "scale", "KernelFile": "scale.c",
  "Arguments": [
   {"Type": "int32", "MemoryType": "Scalar", "FillValue": 64},
   {"Type": "float", "MemoryType": "Scalar", "FillValue": 0.5},
   {"Type": "float", "MemoryType": "Vector", "Size": 64, "AccessType": "ReadOnly", "FillType": "Generator", "DataSource": "i"},
   {"Name": "y", "Type": "float", "MemoryType": "Vector", "Size": 64, "FillType": "Constant", "FillValue": 0}],
  "ReferenceArguments": [{"Name": "half", "TargetName": "y", "FillType": "Generator", "DataSource": "i / 2"}]}}
END
    run -0 --separate-stderr tunectl run scale.json --json
    assert_contains "${stderr?}" "OutputFile is not used"
    assert_equal "$(count_events trial)" 2
    assert_equal "$(events best .verified)" reference
}
