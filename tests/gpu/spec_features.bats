# The spec's less common features, on this machine's GPU.
load ../e2e/helpers/common
load ../e2e/helpers/features

setup() { isolate; }

@test "a struct goes by value, and bare scalars take their parameters' types" {
    tells_right_from_wrong struct.cu 1 reference
}

@test "a tensormap goes by pointer, with padded rows and a box that follows the config" {
    needs_sm_90
    tells_right_from_wrong tensormap.cu 2 reference
}

@test "blocks are launched in clusters" {
    needs_sm_90
    tells_right_from_wrong cluster.cu 2 reference
}

@test "constants are filled, or copied from arguments" {
    tells_right_from_wrong constants.cu 2 reference
}

@test "a host function is the reference" {
    tells_right_from_wrong host.cu 1 reference
}

@test "each shape has its own input and expected files" {
    tells_right_from_wrong files.cu 2 reference
}

@test "reduce compares sums of buffers whose size depends on the config" {
    tells_right_from_wrong partial.cu 3 default
}

@test "per gives each value its reference, and mismatches allows just so many" {
    tells_right_from_wrong per.cu 4 default
}

@test "steps run in order, with their own sources and defines" {
    tells_right_from_wrong steps.cu 1 reference
}

@test "all of the device's shared memory can be used" {
    tells_right_from_wrong shared.cu 2 reference
}

@test "nvcc builds a whole program, whose main never runs" {
    tells_right_from_wrong program.cu 2 reference
}

@test "every type works in buffers, scalars and template arguments" {
    tells_right_from_wrong types.cu 15 reference
}
