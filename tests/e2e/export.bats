# `export` and `report`. tests/formats gives their files to the programs that read them.
load helpers/common
load helpers/exports

setup_file() { tune_ramp_once; }
setup() { use_tuned_ramp; }

own_cache() { cp -r "$TUNECTL_CACHE" cache && TUNECTL_CACHE=$PWD/cache; }

@test "an application in C or C++ runs what two headers choose" {
    own_cache
    cp "$ROOT"/tests/fixtures/features/{variants,add}.c .
    tunectl run -q variants.c
    tunectl export ramp.c --format header -o ramp_tuned.h
    tunectl export variants.c --format header --prefix variants -o variants_tuned.h
    local id compiler
    for id in 0 1 2; do
        cc -c -DRAMP_TUNED_BUILD=$id -Dramp=ramp_$id -include ramp_tuned.h ramp.c -o ramp_$id.o
    done
    for compiler in 'cc -std=c99' 'c++ -std=c++11 -xc++'; do
        $compiler -pedantic -Wall -Wextra -Wshadow -Wconversion -Werror -I. \
            "$ROOT/tests/fixtures/export/application.c" -xnone ramp_?.o -o application
        run -0 ./application 400
        assert_equal "$output" $'exact 4 + from 400: 400\ndefault stepwise: start add add'
        assert_contains "$(./application 1000)" 'nearest 4 + from 400: 1000'
        assert_contains "$(./application 402)" 'nearest 2 + from 6: 402'
        assert_contains "$(./application 7)" 'default 1 + from 0: 7'
    done
    assert_contains "$(cc -E -dM -DVARIANTS_BUILD=0 -DVARIANTS_STEP=0 variants_tuned.h)" 'FIRST 10'
}

@test "a header survives tuning again, and is not rewritten" {
    own_cache
    tunectl export ramp.c --format header -o deep/down/ramp_tuned.h
    touch -d 2001-01-01 deep/down/ramp_tuned.h
    tunectl run -q --retune ramp.c
    run -0 --separate-stderr tunectl export "$PWD/ramp.c" -f header -o deep/down/ramp_tuned.h --json
    assert_equal "$(events export .changed)" false
    assert_equal "$(date -r deep/down/ramp_tuned.h +%Y)" 2001
}

@test "two different headers with one prefix do not compile" {
    tunectl export ramp.c -f header --shape N=6 -o a.h
    tunectl export ramp.c -f header --shape N=400 -o b.h
    run ! cc -fsyntax-only -include a.h b.h
    assert_contains "$output" 'export one with --prefix'
}

@test "flags are those of one winner" {
    run -0 --separate-stderr tunectl export ramp.c --format flags --shape N=400
    [[ $output == '-DSTRIDE=4 -DSIGN=+ -O2 -m'*' -DSPARE=4' ]]
    run -0 --separate-stderr tunectl export ramp.c --format flags --shape N=402 --nearest
    [[ $output == '-DSTRIDE=2 -DSIGN=+ -O2 -m'*' -DSPARE=2' ]]
    run -2 tunectl export ramp.c --format flags
    assert_contains "$output" 'choose one with'
}

@test "json holds every winner, and a version" {
    run -0 --separate-stderr tunectl export ramp.c --format json
    assert_equal "$(jq -c '[.version, (.winners[] | [.shape.N, .config.STRIDE, .time_ms > 0])]' <<<"$output")" \
        '[1,[6,2,true],[400,4,true]]'
}

@test "replay reads the csv, whose texts no spreadsheet runs" {
    tunectl export ramp.c --format csv --shape N=400 -o ramp.csv
    assert_equal "$(cut -d, -f1-3 ramp.csv | xargs -d '\n')" \
        "STRIDE,SIGN,status 1,'+,ok 1,'-,wrong_result 2,'+,ok 2,'-,compile_error 4,'+,ok 4,'-,wrong_result"
    assert_contains "$(<ramp.csv)" '=1+1, ""</script>'
    run -0 --separate-stderr tunectl replay ramp.csv --strategy exhaustive --json
    assert_equal "$(events best .config)" '{"STRIDE":4,"SIGN":"+"}'
    assert_equal "$(tunectl export ramp.c --format csv | wc -l)" 11
}

@test "what is not tuned exits with 4, and leaves the old file" {
    echo old >out
    run -4 tunectl export ramp.c --format json --shape N=8 -o out
    assert_contains "$output" 'N=400'
    run -4 tunectl export ramp.c --format header --device sm_90 -o out
    assert_equal "$(<out)" old
}

@test "a bad format, prefix or output is refused" {
    run -2 tunectl export ramp.c --format xml
    assert_contains "$output" 'kernel-tuner'
    run -2 tunectl export ramp.c
    run -2 tunectl export ramp.c --format header --prefix 'a b'
    run -2 tunectl export ramp.c --format header -o ./ramp.c
    cmp ramp.c "$ROOT/tests/fixtures/export/ramp.c"
    run -1 tunectl export ramp.c --format json -o .
}

@test "a link and a pipe are written through" {
    echo old >target && ln -s target link
    tunectl export ramp.c --format json -o link
    [ -L link ]
    tunectl export ramp.c --format json -o /dev/stdout | cmp - target
}

@test "a report is one file, in which no text is markup" {
    run -0 --separate-stderr tunectl report ramp.c --json
    assert_equal "$(events export '[.path, .changed]')" '["report.html",true]'
    assert_equal "$(grep -o '</script>' report.html | wc -l)" 2
    assert_contains "$(<report.html)" '\u003c/script>\u003cimg src=x'
    run -1 grep -E '(src|href)="[^d]' report.html
    assert_equal "$(tunectl report --kernel ramp -o - | grep -c '"shape_key"')" 2
}

@test "a report of nothing exits with 4" {
    run -4 tunectl report --device sm_90
    run -4 tunectl report ramp.c --shape N=8
    run -2 tunectl report --shape N=6
    [ ! -e report.html ]
}
