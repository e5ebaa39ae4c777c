# What lies on the host, outside the project, can outdate a result too.
load helpers/common
load helpers/sshd
load helpers/stand_in

setup() {
    isolate
    HOST=$BATS_TEST_TMPDIR/host
    mkdir -p "$HOST/first" "$HOST/second"
}
teardown() { stop_sshds; }

# write_kernel FAST [SPEC LINE] [TEXT BEFORE]: the config whose P equals the expression FAST wins.
write_kernel() {
    printf '%s\n' '/* tunectl:' 'kernel: f' 'params: {P: [1, 2]}' 'args: {y: "out i32[1]"}' "${2:-}" '*/' \
        '#include <stdlib.h>' '#include <unistd.h>' "${3:-}" \
        "void f(int *y) { usleep(P == ($1) ? 0 : 10000); *y = 1; }" >k.c
}

# make_library PATH FAST [FLAG]...
make_library() {
    rm -f "$1"
    if [[ $1 == *.a ]]; then
        cc -fPIC -c -o "$HOST/fast.o" -x c - <<<"int fast(void) { return $2; }"
        ar rcs "$1" "$HOST/fast.o"
    else
        cc -fPIC -shared -o "$1" -x c - "${@:3}" <<<"int deep(void); int ${NAME:-fast}(void) { return $2; }"
    fi
}

# expect 'P CACHED' [FLAG]...: a run's winners, and whether they came from the cache.
expect() {
    run -0 --separate-stderr tunectl run "${KERNEL:-k.c}" --json "${@:2}"
    assert_equal "$(events best '"\(.config.P) \(.cached)"' | sort | xargs)" "$1"
}

# count_builds: puts a cc on PATH that notes each build of a kernel in the file `builds`.
count_builds() {
    printf '%s\n' '#!/bin/sh' "case \"\$*\" in *cpp-output*) echo >>'$PWD/builds';; esac" \
        "exec $(command -v cc) \"\$@\"" >"$HOST/cc"
    chmod +x "$HOST/cc"
    PATH=$HOST:$PATH
}

@test "a changed static library is measured again, and the gate times the new code" {
    write_kernel 'fast()' "flags: [-L$HOST, -lfast]" 'int fast(void);'
    make_library "$HOST/libfast.a" 1
    expect '1 false'
    touch "$HOST/libfast.a"
    expect '1 true'
    tunectl export k.c --format json -o base.json
    make_library "$HOST/libfast.a" 2
    run -5 tunectl run k.c --baseline base.json
    expect '2 true'
    assert_equal "$(tunectl export k.c --format flags | cut -d' ' -f1)" -DP=2

    make_library "$HOST/libfast.a" 1
    expect '1 true'
    assert_equal "$(tunectl export k.c --format flags | cut -d' ' -f1)" -DP=1
}

@test "so is a library that is named by its path, or by a parameter, or that shadows another" {
    make_library "$HOST/second/libfast.a" 1
    write_kernel 'fast()' "flags: [$HOST/second/libfast.a]" 'int fast(void);'
    expect '1 false'
    make_library "$HOST/second/libfast.a" 2
    expect '2 false'

    write_kernel 'fast()' "flags: [-L$HOST/first, -L$HOST/second, -lfast]" 'int fast(void);'
    expect '2 false'
    make_library "$HOST/first/libfast.a" 1
    expect '1 false'

    write_kernel 'fast()' "flags: [-L$HOST, '-lfast\${P}']" 'int fast(void);'
    make_library "$HOST/libfast1.a" 1
    make_library "$HOST/libfast2.a" 1
    expect '1 false'
    make_library "$HOST/libfast2.a" 2
    run -0 --separate-stderr tunectl run k.c --json
    assert_equal "$(count_events trial)" 2
}

@test "so is a shared library on a remote host, and one that it loads" {
    start_sshd alpha "tunectl_workdir='$PWD/a b'"
    NAME=deep make_library "$HOST/libdeep.so" 1
    make_library "$HOST/libfast.so" 'deep()' "-L$HOST" -ldeep "-Wl,-rpath,$HOST"
    write_kernel 'fast()' "flags: [-L$HOST, -lfast, '-Wl,-rpath,$HOST']" 'int fast(void);'
    expect '1 false' -i "$INVENTORY" --hosts alpha
    expect '1 true' -i "$INVENTORY" --hosts alpha
    NAME=deep make_library "$HOST/libdeep.so" 2
    expect '2 false' -i "$INVENTORY" --hosts alpha
    make_library "$HOST/libfast.so" 1
    expect '1 false' -i "$INVENTORY" --hosts alpha
}

@test "a host header that a macro names is watched" {
    write_kernel FAST "flags: [-I$HOST]" $'#define HEADER <fast.h>\n#include HEADER'
    echo '#define FAST 1' >"$HOST/fast.h"
    expect '1 false'
    expect '1 true'
    echo '#define FAST 2' >"$HOST/fast.h"
    expect '2 false'
}

@test "a project header that a macro names travels, and is watched" {
    git init -q
    mkdir kernel shared
    cd kernel
    write_kernel FAST '' $'#define TEXT(x) #x\n#define PATH(p) TEXT(../shared/fast_##p.h)\n#define HEADER(p) PATH(p)\n#include HEADER(P)'
    echo '#define FAST 1' | tee ../shared/fast_1.h >../shared/fast_2.h
    expect '1 false'
    echo '/* a remark */' >>../shared/fast_2.h
    expect '1 true'
    echo '#define FAST 2' | tee ../shared/fast_1.h >../shared/fast_2.h
    run -4 tunectl best k.c
    expect '2 false'
}

# Only the compiler can tell which header the host's own outer.h includes.
write_outer_header() {
    printf '%s\n' '#define INNER <inner.h>' '#include INNER' >"$HOST/outer.h"
    echo '#define FAST 1' >"$HOST/inner.h"
}

watches_inner_header() {
    expect '1 false'
    expect '1 true'
    echo '#define FAST 2' >"$HOST/inner.h"
    expect '2 false'
    expect '2 true'
    assert_equal "$(tunectl best k.c --json | jq .config.P)" 2
    echo '#define FAST 1' >"$HOST/inner.h"
    expect '1 true'
    assert_equal "$(tunectl best k.c --json | jq .config.P)" 1
}

@test "any header that gcc read is watched, whatever the host has kept" {
    write_outer_header
    write_kernel FAST "flags: [-I$HOST]" '#include <outer.h>'
    watches_inner_header
    rm -rf "$HOME/.cache" "$HOME/.local/state/tunectl/host"
    echo '#define FAST (2)' >"$HOST/inner.h"
    expect '2 false'
    assert_equal "$(zstdcat "$HOME"/.local/share/tunectl/cache/v1/*/*/*/*/trials/* | jq -r '.read | keys[]' | sort -u)" "$HOST/inner.h"
}

@test "any header that clang read is watched" {
    command -v clang || skip 'needs clang'
    ln -s "$(command -v clang)" "$HOST/cc"
    PATH=$HOST:$PATH
    write_outer_header
    write_kernel FAST "flags: [-isystem, $HOST]" '#include <outer.h>'
    watches_inner_header
}

@test "any header that NVRTC or nvcc read is watched" {
    use_stand_in_gpus
    write_outer_header
    for compiler in nvrtc nvcc; do
        [ $compiler = nvrtc ] || command -v nvcc || continue
        printf '%s\n' '/* tunectl:' 'params: {P: [1, 2]}' 'block: 32' 'grid: 1' 'verify: off' "compiler: $compiler" \
            'args: {y: "out i32[1]"}' "flags: [-I$HOST]" '*/' '#include <outer.h>' 'static_assert(P == FAST, "");' \
            '__global__ void f(int *y) { *y = P; }' >$compiler.cu
        echo '#define FAST 1' >"$HOST/inner.h"
        KERNEL=$compiler.cu expect '1 false'
        KERNEL=$compiler.cu expect '1 true'
        echo '#define FAST 2' >"$HOST/inner.h"
        KERNEL=$compiler.cu expect '2 false'
    done
}

# write_inventory VARIABLES...: a host for each, named h1, h2 and so on.
write_inventory() {
    for ((i = 1; i <= $#; i++)); do
        echo "h$i ansible_connection=local tunectl_workdir=$PWD/w$i tunectl_queue_dir=none tunectl_env='${!i}'"
    done >inventory
    export TUNECTL_INVENTORY=$PWD/inventory
}

@test "tunectl_env counts, but for what only chooses a device or a folder, and no value is stored" {
    write_kernel 'atoi(getenv("FAST"))'
    write_inventory 'FAST=1 WORD=hunter2'
    expect '1 false' --hosts h1
    write_inventory "WORD=hunter2 FAST=1 CUDA_VISIBLE_DEVICES=3 TMPDIR=$HOST HF_TOKEN=new"
    expect '1 true' --hosts h1
    write_inventory 'FAST=2 WORD=hunter2'
    expect '2 false' --hosts h1
    refute_contains "$(find "$HOME/.local/share" -type f -exec zstdcat -f {} +)" hunter2
}

@test "hosts of one model that differ in tunectl_env each get their own winner" {
    write_kernel 'atoi(getenv("FAST"))'
    write_inventory FAST=1 FAST=2 "FAST=2 TMPDIR=$HOST"
    expect '1 false 2 false' --hosts all
    expect '1 true 2 true' --hosts all
    for setup in $(events best '"\(.setup):\(.config.P)"'); do
        assert_equal "$(tunectl best k.c --toolchain "${setup%:*}" --json | jq .config.P)" "${setup#*:}"
    done
}

@test "--retune builds anew, where another cache takes the host's builds" {
    count_builds
    write_kernel 1
    expect '1 false'
    rm builds
    expect '1 false' --cache other
    [ ! -e builds ]
    expect '1 false' --retune
    assert_equal "$(wc -l <builds)" 2
}

@test "a missing library is the host's fault, and every config is tried once it is there" {
    write_kernel 'fast()' "flags: [-L$HOST, -lfast]" 'int fast(void);'
    run -1 --separate-stderr tunectl run k.c --json
    assert_equal "$(count_events trial '.status != "host_fault"')" 0
    assert_contains "$(events host_error .message)" 'cannot find -lfast'
    assert_contains "$(events host_error .message)" 'the host lacks this library: install it'
    make_library "$HOST/libfast.a" 1
    expect '1 false'
    assert_equal "$(events trial .status | xargs)" 'ok ok'
}

@test "a header that only one config lacks keeps it out only until it is there" {
    write_outer_header
    rm "$HOST/inner.h"
    write_kernel 2 "flags: [-I$HOST]" $'#if P == 2\n#include <outer.h>\n#endif'
    expect '1 false'
    assert_equal "$(events trial 'select(.config.P == 2).status')" host_fault
    assert_contains "${stderr?}" 'the host lacks this header'
    touch "$HOST/inner.h"
    expect '2 false'
}

@test "a run under a clock that was ahead is not young, and has no negative age" {
    cc -shared -fPIC -o ahead.so -x c - <<<'#include <sys/syscall.h>
        #include <time.h>
        #include <unistd.h>
        int clock_gettime(clockid_t clock, struct timespec *now) {
            int failed = syscall(SYS_clock_gettime, clock, now);
            return now->tv_sec += clock == CLOCK_REALTIME ? 31536000 : 0, failed;
        }'
    write_kernel 1
    LD_PRELOAD=$PWD/ahead.so ASAN_OPTIONS=verify_asan_link_order=0 expect '1 false' --name ahead
    assert_contains "$(tunectl cache ls)" 'in the future'
    expect '1 false' --max-age 1d --name sound
    expect '1 true' --max-age 1d --name sound
    run -0 tunectl jobs
    [[ ${lines[1]} == *ahead*'in the future'* && ${lines[2]} == *sound*ago* ]]
}

# What 0.1.0 stored of a linked kernel does not name its libraries.
forget_libraries() {
    local segment
    for segment in "$HOME"/.local/share/tunectl/cache/v1/*/*/*/*/trials/*; do
        zstdcat "$segment" | jq -c 'del(.toolchain.libraries, .confirmed)' | zstd >rewritten
        rm "$segment"
        mv rewritten "${segment%/*}/$(sha256sum <rewritten | cut -c-64).jsonl.zst"
    done
}

@test "records that name no library answer for as long as it is older than they are" {
    write_kernel 'fast()' "flags: [-L$HOST, -lfast]" 'int fast(void);'
    make_library "$HOST/libfast.a" 1
    expect '1 false'
    forget_libraries
    expect '1 true'
    make_library "$HOST/libfast.a" 2
    expect '2 false'
}
