# The promises of docs/trust.md, with names that hold whatever a shell, a path or a terminal minds.
# shellcheck disable=SC2016,SC2154 # nothing here is to be expanded; `run` sets $stderr
load helpers/common
load helpers/sshd
load helpers/jobs

# Whatever expands this leaves a file named `sprung`. The second can be part of a file's name.
ODD=$'a\'b"c $(touch sprung) `touch sprung` ../../up\n*/ </script>\e]0;title\a\e[2J\xc2\x9b2J\\'
ODD_FILE=${ODD//\//|}

setup() { setup_jobs; }
teardown() { teardown_jobs; }

assert_inert() { # TEXT
    LC_ALL=C grep -aE $'[\x01-\x08\x0b-\x1f\x7f]|\xc2[\x80-\x9f]' <<<"$1" | cat -v >raw
    assert_equal "$(<raw)" ''
    assert_equal "$(find "$BATS_TEST_TMPDIR" -name sprung -o -name 'up?\**')" ''
}

# inertly STATUS ARGUMENT...: runs tunectl, whose streams must hold no control code.
inertly() {
    run "-$1" --separate-stderr tunectl "${@:2}"
    assert_inert "$output$stderr"
}

# rewrite_cache FROM TO JQ: a copy with every record changed, and named as a forger would name it.
rewrite_cache() {
    local segment
    rm -rf "$2"
    cp -r "$1" "$2"
    while read -r segment; do
        zstdcat "$segment" | jq -c --arg odd "$ODD" "$3" | zstd -q >rewritten
        rm "$segment"
        mv rewritten "${segment%/*}/$(sha256sum <rewritten | cut -c-64).jsonl.zst"
    done < <(find "$2" -name '*.jsonl.zst')
}

@test "best, export, report and --dry-run run nothing from a spec" {
    # The compiler would run the wrapper, and the runner the constructor.
    printf '%s\n' '#!/bin/sh' "touch '$PWD/ran-compiler'" 'exec "$@"' >wrapper
    chmod +x wrapper
    sed -i "s|^shapes:|flags: -wrapper $PWD/wrapper\n&|" nap.c
    echo "__attribute__((constructor)) static void mark(void) { mkdir(\"$PWD/ran-kernel\", 0700); }" >>nap.c
    echo "open('$PWD/ran-python', 'w')" | tee program.py json.py >sitecustomize.py
    printf '%s\n' '- tasks:' '    - tune: nap.c' '    - tune: program.py' >play.yml

    tunectl run --dry-run nap.c
    run tunectl run --dry-run program.py
    run tunectl play --dry-run play.yml
    run -4 tunectl best program.py
    run -4 tunectl export program.py --format triton -o triton
    run -4 tunectl report program.py -o page.html
    assert_equal "$(echo ran-*)" 'ran-*'

    tunectl run -q nap.c
    rm -r ran-compiler ran-kernel
    tunectl best nap.c
    tunectl report nap.c -o page.html
    tunectl run --dry-run --retune nap.c
    for format in header json flags csv t4 kernel-tuner; do
        tunectl export nap.c --format "$format" -o "out.$format"
    done
    assert_equal "$(echo ran-*)" 'ran-*'
}

@test "no way of naming a file outside the root sends it, until --allow-path does" {
    mkdir -p project/.git project/kernels private
    echo '#define SECRET 7 /* not-for-hosts */' >private/secret.h
    ln -s ../../private/secret.h project/kernels/link.h
    ln -s ../../private project/kernels/folder
    local spec line
    while IFS='|' read -r spec line; do
        printf '%s\n' '/* tunectl:' 'kernel: f' 'args: {y: "out u8[1]"}' "$spec" '*/' "$line" \
            'void f(char *y) { *y = 1; }' >project/kernels/k.c
        run -2 --separate-stderr tunectl run project/kernels/k.c
        assert_contains "$stderr" "outside the project's root"
    done <<END
|#include "link.h"
|#include "folder/secret.h"
|#include "../../private/secret.h"
|#include "folder/../private/secret.h"
include: [../../private]|#include <secret.h>
flags: -Ifolder|#include <secret.h>
flags: -include link.h|
prelude: '#include "link.h"'|
verify: {host: g, source: ../../private/secret.h}|
END
    printf '%s\n' '/* tunectl:' 'params: {F: [link]}' "args: {y: 'out u8[1]', x: 'in u8[37] = file(\"\${F}.h\")'}" \
        '*/' 'void f(char *y, char *x) { *y = *x; }' >project/kernels/k.c
    run -2 --separate-stderr tunectl run project/kernels/k.c
    assert_contains "$stderr" "outside the project's root"
    ln -s ../../private/secret.h project/kernels/helper.py
    echo 'import helper' >project/kernels/program.py
    run -2 --separate-stderr tunectl run project/kernels/program.py
    assert_contains "$stderr" "outside the project's root"
    run -1 grep -r not-for-hosts "$HOME" "$TMPDIR"

    tunectl run -q project/kernels/k.c --allow-path private
    grep -r not-for-hosts "$HOME"
}

@test "odd names of files, hosts, jobs and tags stay text, from a run to its exports" {
    mkdir "$ODD_FILE"
    mv nap.h "$ODD_FILE"
    local file=$ODD_FILE/$ODD_FILE.c
    mv nap.c "$file"
    start_host alpha
    tunectl hosts --list --json -i "$INVENTORY" | jq -a --arg odd "${ODD//\[/}" --arg work "$PWD/w $ODD_FILE" \
        '{all: {hosts: {($odd): (.vars + {tunectl_workdir: $work})}}}' >odd.json

    inertly 0 hosts -v -i odd.json
    inertly 0 run "$file" -i odd.json --hosts all --tag "$ODD" --dry-run
    inertly 0 run "$file" -i odd.json --hosts all --tag "$ODD" --name "$ODD" --detach
    inertly 0 jobs
    inertly 0 wait -v
    inertly 0 run "$file" -i odd.json --hosts all --tag "$ODD" --json --retune --param X=3
    assert_equal "$(events trial .host)" "${ODD//\[/}"
    inertly 0 best "$file" --tag "$ODD"
    inertly 4 best "$file" --tag "$ODD?"
    inertly 0 cache ls
    inertly 0 cache push "$PWD/remote $ODD_FILE"
    inertly 0 report -o "$ODD_FILE.html" --tag "$ODD"
    assert_equal "$(grep -o '</script>' "$ODD_FILE.html" | wc -l)" 2
    inertly 0 clean -i odd.json --hosts all
    assert_equal "$(cd "$HOME/.local" && find . -name '*[!A-Za-z0-9._-]*')" ''
}

@test "a kernel's or a parameter's name that is no identifier is refused, as text" {
    jq -n --arg odd "$ODD" '{kernel: "nap", params: {($odd): [1]}, args: {y: "out i32[1]"}}' >param.yml
    jq -n --arg odd "$ODD" '{kernel: $odd, args: {y: "out i32[1]"}}' >kernel.yml
    sed -i '1,/^\*\//d' nap.c
    inertly 2 run nap.c --spec param.yml
    inertly 2 run nap.c --spec kernel.yml
    inertly 2 run nap.c --spec kernel.yml --json
}

@test "a parameter's odd value reaches flags, CSV and C as it was written" {
    cat >k.c <<'K'
void f(int *y) { *y = sizeof TEXT > 1; }
K
    local text='"=1+1, '\''$(touch sprung)'\'' \"</script>"'
    jq -n --arg text "$text" '{params: {TEXT: [$text]}, args: {y: "out i32[1]"}}' >k.tune.yml
    inertly 0 run k.c
    inertly 0 export k.c --format flags
    eval "set -- $output"
    assert_equal "$1 $2" "-DTEXT=$text -O2"
    inertly 0 export k.c --format csv
    assert_contains "$output" "\"${text//\"/\"\"}\",ok,"
    inertly 0 export k.c --format header -o tuned.h
    printf '%s\n' '#define F_TUNED_BUILD 0' '#include "tuned.h"' '#include <stdio.h>' \
        'int main(void) { puts(TEXT); }' | cc -x c -
    assert_equal "$(./a.out)" "=1+1, '\$(touch sprung)' \"</script>"

    jq '.flags = ["-DCODE=\u001b[2J"]' k.tune.yml >coded.yml
    inertly 0 run k.c --spec coded.yml
    inertly 2 export k.c --spec coded.yml --format flags
    inertly 0 export k.c --spec coded.yml --format header
}

@test "a device's odd name and a compiler's odd words stay text" {
    tunectl hosts localhost --json | grep -q '"nvrtc"' || skip 'NVRTC is not installed'
    export LD_LIBRARY_PATH=$PWD STAND_IN_LOG=$PWD/launches STAND_IN_NAME="=$ODD"
    cc -w -shared -fPIC -o libcuda.so.1 "$ROOT/tests/fixtures/stand_in_driver/libcuda.c"
    cp "$ROOT/tests/fixtures/stand_in_driver/two_blocks.cu" k.cu
    export XDG_CACHE_HOME=$PWD/no-facts-yet # the GPUs that were found above are remembered
    inertly 0 hosts
    inertly 0 run k.cu -v
    inertly 0 best k.cu --json
    assert_equal "$(events best .device)" "=$ODD"
    inertly 0 cache ls
    for format in json t4 kernel-tuner csv; do
        inertly 0 export k.cu --format "$format"
    done
    assert_contains "$output" ",\"'=a'b\"\"c"
    inertly 0 export k.cu --format header -o tuned.h
    printf '%s\n' '#include "tuned.h"' '#include <stdio.h>' \
        'int main(void) { puts(k_tuned_devices_[0].name); }' | cc -x c -
    assert_equal "$(./a.out)" "=$ODD"
    inertly 0 report -o page.html
    assert_equal "$(grep -o '</script>' page.html | wc -l)" 2
    assert_equal "$(cd "$HOME/.local" && find . -name '*[!A-Za-z0-9._-]*')" ''

    printf '#error \e[2J\xc2\x9b2J\n' >>k.cu
    inertly 1 run k.cu
    inertly 1 run k.cu --json --retune
    inertly 2 check k.cu
}

@test "a remote's forged records put no value of theirs into an export" {
    tunectl run -q nap.c --cache honest
    rewrite_cache honest forged '.at += 1 | .stream += "x" | (.. | objects | select(has("X")).X) = $odd'
    inertly 0 cache pull forged --cache ours --json
    assert_equal "$(events cache_copied .skipped)" 0
    inertly 4 best nap.c --cache ours
    inertly 4 export nap.c --format flags --cache ours

    # Where the spec hands a shape to the compiler, a shape of the remote's own would be code.
    sed -i 's/^shapes:/defines: {SIZE: N}\n&/' nap.c
    tunectl run -q nap.c --cache defined
    rewrite_cache defined forged '.stream += "x" | .shape.N = "4; system(0)"'
    tunectl cache pull -q forged --cache defined
    inertly 0 best nap.c --cache defined
    assert_contains "$output" system
    for format in flags header json csv; do
        inertly 0 export nap.c --format "$format" --cache defined
        refute_contains "$output" system
    done
}

@test "a host whose trial is oversize, or is not of the spec, fails and leaves no record of it" {
    local change journal
    start_host alpha
    for change in '.config.X = $odd' '.time_ms = -1' '.note = ("x" * 300000)'; do
        close_gate alpha
        tune alpha --detach --retune
        await_gate alpha
        kill -KILL "$(supervisor_of alpha)"
        open_gate alpha
        journal=$(job_folders alpha)/journal.jsonl
        jq -sc --arg odd "$ODD" '.[-1] | {event: "trial", stream, seq: (.seq + 1), tuning: 0, status: "ok",
            time_ms: 1, config: {X: 3}, message: "forged"} | '"$change" "$journal" >forged
        cat forged >>"$journal"
        run --separate-stderr tunectl wait --json
        assert_inert "$output$stderr"
        [[ $(events host_error .message) =~ 'does not fit'|'limit of' ]]
        assert_equal "$(find "$HOME" -name '*.jsonl.zst' -exec zstdcat {} + | grep -c forged)" 0
        tunectl clean -q --unfetched -i "$INVENTORY" --hosts alpha
    done
}

@test "no kind of host sees the remote's credentials or a password" {
    export TUNECTL_REMOTE_TOKEN=secret-1 AWS_ACCESS_KEY_ID=secret-2 AWS_SECRET_ACCESS_KEY=secret-3 \
        AWS_SESSION_TOKEN=secret-4 TUNECTL_REMOTE=$PWD/secret-5
    start_sshd by-libssh2 ansible_password=secret-6
    start_sshd by-openssh ansible_password=secret-6 tunectl_transport=openssh
    host_line here ansible_connection=local ansible_password=secret-6 >>"$INVENTORY"
    host_line behind-prefix 'tunectl_exec=nice' >>"$INVENTORY" # it passes its environment on, as srun does
    cat >k.c <<K
/* tunectl:
args: {y: "out i32[1]"}
*/
#include <stdlib.h>
void f(int *y) { *y = system("env >'$PWD/seen'") + 1; }
K
    for host in by-libssh2 by-openssh here behind-prefix; do
        tunectl run -q k.c -i "$INVENTORY" --hosts "$host" --retune
        grep -q PATH= seen
        run -1 grep secret- seen
        rm seen
    done
    run -1 grep -r 'secret-[1-46]' "$SSHD_DIR"/*/work "$HOME"
}
