# What must hold of an installed tunectl, however it came there.

# Tunes an example that was installed with it, in a folder that is neither its own nor the source's.
tunes_elsewhere() { # PREFIX
    mkdir elsewhere
    cp "$1/share/doc/tunectl/kernels/matmul.c" elsewhere
    run -0 --separate-stderr env -C elsewhere "$1/bin/tunectl" run matmul.c --trials 3 --json
    assert_equal "$(count_events trial) $(events best .verified)" '3 reference'
    run -0 "$1/bin/tunectl" --version
    assert_equal "${output?}" "tunectl $VERSION"
}

files_under() { (cd "$1" && find . ! -type d | sort); }
