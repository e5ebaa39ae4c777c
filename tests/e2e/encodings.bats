#!/usr/bin/env bats
# Sources as editors and web pages leave them.
load helpers/common

setup() {
    isolate
    cat >clean.c <<'END'
/* tunectl:
params: {STEP: [1, 2]}
args: {y: out f32[8], x: in f32[8]}
verify: {values: {y: 2 * x[i]}}
*/
// NOTE
#include "twice.h"
void scale(float *y, const float *x) {
    for (int i = 0; i < 8 * STEP; i++) // each element
        y[i / STEP] = TWICE(x[i / STEP]);
}
END
    printf '#pragma once\n// NOTE\n#define TWICE(a) \\\n    (2 * (a))\n' >clean.h
}

save_as() {
    case $1 in
    mark) printf '\xef\xbb\xbf' && cat ;;
    crlf) sed 's/$/\r/' ;;
    cr) tr '\n' '\r' ;;
    latin1) LC_ALL=C sed 's/NOTE/Gr\xf6\xdfe/' ;;
    utf16) iconv -t UTF-16 ;;
    esac
}

@test "a byte-order mark, other line ends and Latin-1 comments build, and are the same code" {
    for way in mark crlf cr latin1; do
        save_as $way <clean.c >k.c
        save_as $way <clean.h >twice.h
        run -0 --separate-stderr tunectl run k.c --json --cache "cache-$way"
        assert_equal "$way $(count_events trial '.status == "ok"')" "$way 2"
        cp clean.c k.c && cp clean.h twice.h
        run -0 tunectl best k.c --cache "cache-$way"
    done
}

@test "NVRTC takes such sources and headers too" {
    sed 's/^void/__global__ void/; s/^verify.*/block: 1\ngrid: 1/' clean.c >clean.cu
    for way in mark crlf cr latin1; do
        save_as $way <clean.cu >k.cu
        save_as $way <clean.h >twice.h
        run tunectl check k.cu --all
        [[ $output != *"nothing was compiled"* ]] || skip "there is no CUDA compiler"
        assert_contains "$way $output" "2 compiled, 0 failed"
    done
}

@test "a source or a header in UTF-16 is refused, and a sidecar is read" {
    cp clean.h twice.h
    save_as utf16 <clean.c >k.c
    for command in check run init; do
        run -2 tunectl $command k.c
        assert_contains "$output" "k.c:1: the file is saved as UTF-16"
    done
    iconv -t UTF-16LE clean.c >k.c
    run -2 tunectl check k.c
    assert_contains "$output" "not UTF-8"
    cp clean.c k.c
    save_as utf16 <clean.h >twice.h
    run -2 tunectl check k.c
    assert_contains "$output" "twice.h:1: the file is saved as UTF-16"
    cp clean.h twice.h
    printf 'params: {STEP: range(1, 4)}\r\nargs: {y: out f32[8], x: in f32[8]}\r\n' | save_as utf16 >k.tune.yml
    run -0 tunectl check k.c
    assert_contains "$output" "3 configs"
}

@test "a character that the compiler rejects is named, with its line" {
    cp clean.h twice.h
    LC_ALL=C sed 's/void scale/void\xc2\xa0scale/' clean.c >k.c
    run -2 tunectl check k.c
    assert_contains "$output" "k.c:8: the code holds a no-break space"
    cp clean.c k.c
    LC_ALL=C sed 's/2 \*/\xe2\x80\x932 */' clean.h >twice.h
    run -2 tunectl check k.c
    assert_contains "$output" "twice.h:4: the code holds a typographic dash"
}

@test "Latin-1 in a string is C, but not CUDA" {
    cp clean.h twice.h
    { cat clean.c && printf 'const char *word = "caf\xe9";\n#if 0\n\xe9\xc2\xa0\n#endif\n'; } >k.c
    run -0 tunectl check k.c
    cp k.c k.cu
    run -2 tunectl check k.cu
    assert_contains "$output" "k.cu:12: the byte 0xe9 is not UTF-8"
}
