# The spec's less common features, on C kernels. gpu/spec_features.bats does the same for CUDA.
load helpers/common
load helpers/features

setup() { isolate; }

@test "a struct goes by value, and bare scalars take their parameters' types" {
    tells_right_from_wrong struct.c 1 reference
}

@test "a host reference, with a type variable, flags, a prelude and a main that never runs" {
    tells_right_from_wrong host.c 2 reference
}

@test "each shape has its own input and expected files" {
    tells_right_from_wrong files.c 2 reference
    assert_contains "$(events trial 'select(.shape.N == 5).message')" 'y[0] is 85, expected 84'
}

@test "reduce compares sums of buffers whose size depends on the config" {
    tells_right_from_wrong partial.c 2 default
}

@test "per gives each value its reference, and mismatches allows just so many" {
    tells_right_from_wrong per.c 4 default
}

@test "variants are each verified, and steps have their own sources and defines" {
    tells_right_from_wrong variants.c 2 reference
    assert_equal "$(events trial 'select(.status == "ok").config | keys' | sort | tr -d '\n')" \
        '["FIRST","WRONG","variant"]["TOTAL","WRONG","variant"]'
}

@test "the CPU example is right at sizes that its tiles do not divide" {
    run -0 --separate-stderr tunectl run --json "$ROOT/kernels/matmul.c" \
        --shape M=13,N=37,K=45 --param TM=6 --param TN=16 --param BK=32
    assert_equal "$(events trial .status | sort -u) $(events best .verified)" 'ok reference'
}
