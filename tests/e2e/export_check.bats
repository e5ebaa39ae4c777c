# `export --check`, with the cache and on a machine that has none.
load helpers/common
load helpers/exports

setup_file() { tune_ramp_once; }
setup() { use_tuned_ramp; }

check() { tunectl export ramp.c --check -f "$1" -o "out.$1" "${@:2}"; }

@test "with the cache, any format is held against what would be written" {
    local format
    for format in header json csv flags; do
        run -5 check $format --shape N=400
        [ ! -e out.$format ]
        tunectl export ramp.c -f $format -o out.$format --shape N=400
        check $format --shape N=400
        echo edited >>out.$format
        run -5 --separate-stderr check $format --shape N=400 --json
        assert_equal "$(events export '[.out_of_date, .compared]')" '[true,"cache"]'
        assert_equal "$(tail -1 out.$format)" edited
    done
}

@test "without a cache, a header and json know whether their source has changed" {
    tunectl export ramp.c -f header -o out.header
    tunectl export ramp.c -f json -o out.json
    cp ramp.c tuned.c
    local format change
    for format in header json; do
        cp tuned.c ramp.c
        echo '// a comment' >>ramp.c
        sed -i 's/$/\r/' out.$format
        check $format
        run -0 --separate-stderr check $format --cache none --json
        assert_equal "$(events export '[.out_of_date, .compared]')" '[false,"source"]'
        for change in "\$a int more;" 's/N: 400/N: 800/' 's/\[1, 2, 4/&, 8/'; do
            sed "$change" tuned.c >ramp.c
            run -1 cmp -s tuned.c ramp.c
            run -5 check $format --cache none
            run -5 check $format
        done
    done
    [ ! -e none ]
}

@test "a check that has nothing to go by does not pass" {
    tunectl export ramp.c -f flags -o out.flags --shape N=400
    run -4 check flags --shape N=400 --cache none
    run -5 check header --cache none
    : >out.header
    run -5 check header --cache none
    run -2 tunectl export ramp.c -f header --check
}
