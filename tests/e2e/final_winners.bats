# shellcheck disable=SC2154,SC2030,SC2031 # bats sets $stderr, and gives each test a shell
# Only finished winners of the spec's own space leave the cache.
load helpers/common
load helpers/play
load helpers/sleeper

setup() { isolate; }

# P=1 wins, and P=40 is the default.
ranked() { sleeper "$1" "${3:-[40, 1, 90]}" "$2" 'usleep(P * 200)'; }
exported_shapes() { tunectl export "$@" --format json | jq '.winners[].shape.N' | xargs; }

# refused TEXT ARGUMENTS...: no format that holds winners writes anything.
refused() {
    local format
    echo old >out
    for format in header json flags; do
        run -4 --separate-stderr tunectl export "${@:2}" --format $format -o out
        assert_contains "$stderr" "$1"
        assert_contains "$stderr" 'tunectl run'
        run -4 --separate-stderr tunectl export "${@:2}" --format $format -q
        assert_equal "$output$(<out)" old
    done
}

@test "a provisional winner is not exported, but its trials are" {
    ranked k.c '[1, 2]'
    tunectl run -q k.c --shape N=1
    tunectl run -q k.c --shape N=2 --param P=40,90
    refused 'only a provisional winner for N=2' k.c
    refused 'only a provisional winner for N=2' k.c --shape N=2
    refused 'only a provisional winner for N=2' k.c --shape N=3 --nearest
    assert_equal "$(exported_shapes k.c --shape N=1)" 1
    assert_equal "$(tunectl export k.c --format csv | wc -l)" 6
    tunectl run -q k.c
    assert_equal "$(exported_shapes k.c)" '1 2'
}

@test "a set that lacks a listed shape or kernel is not exported" {
    ranked k.c '[1, 2, 3]' '[1]'
    tunectl run -q k.c --shape N=2
    refused 'has no winner for N=1; N=3' k.c
    assert_equal "$(exported_shapes k.c --shape N=2)" 2

    ranked one.c 1 '[1]' && ranked two.c 1 '[1]' && cat one.c two.c >both.c
    tunectl run -q both.c --kernel one
    refused "'two' on" both.c
    assert_equal "$(exported_shapes both.c --kernel one)" 1
}

@test "a shape that require forbids, or that the spec does not list, blocks no export" {
    REQUIRE='["N != 2"]' ranked k.c '[1, 2]'
    tunectl run -q k.c
    tunectl run -q k.c --shape N=8 --param P=90
    assert_equal "$(exported_shapes k.c)" 1
    assert_equal "$(exported_shapes k.c --shape N=1 --shape N=2)" 1
    run -0 --separate-stderr tunectl export k.c --format flags
    assert_equal "${output%% *}" -DP=1
    assert_contains "$stderr" 'N=8 on'
    refused 'no winner' k.c --shape N=2
}

@test "a playbook does not export after a tune that failed on one shape" {
    sleeper k.c '[1, 2]' '[1, 2]' ''
    echo 'tasks: [{tune: k.c}, {export: k.c, format: header, to: k.h, shape: N=1}, {push: team}]' >play.yml
    tunectl play -q play.yml
    cp k.h before.h
    sleeper k.c '[2, 1]' '[1, 2]' 'if (n == 2) abort()'
    run -3 --separate-stderr tunectl play play.yml --json -q
    assert_equal "$(outcomes)" 'partial failed ok'
    assert_contains "$stderr" 'is not exported, because task 1'
    cmp k.h before.h
    refused 'has no winner for N=2' k.c
}

@test "a playbook does not export the cache's older winners after a tune that failed" {
    ranked k.c '[1, 2]'
    tunectl run -q k.c
    tunectl export k.c --format json | jq '.winners[].time_ms /= 1e6' >fast.json
    local keys
    for keys in 'hosts: sm999' 'baseline: fast.json' 'retune: true, budget: 1ms' 'params: {P: []}'; do
        printf '%s\n' tasks: "- {tune: k.c, $keys}" '- {export: k.c, format: json, to: out.json}' \
            '- {export: k.c, format: json, to: anyway.json, when: always}' >play.yml
        run ! --separate-stderr tunectl play play.yml --json
        assert_equal "$(outcomes | cut -d' ' -f2-)" 'failed ok'
        [ ! -e out.json ]
    done
}

# The winner of cache.json, which must be that of a report without a file too.
shown() {
    local summary
    summary=$(jq -r '.winners[] | "\(.config.P) \(.provisional)"' "${1:-cache}"/v1/*/*/*/default/cache.json)
    tunectl report --cache "${1:-cache}" -o - | grep -qF "\"config\":[[\"P\",\"${summary% *}\"]]" && echo "$summary"
}

@test "a narrowed run replaces no winner, here or for a teammate" {
    ranked k.c 1
    export TUNECTL_REMOTE=$PWD/team
    tunectl run -q k.c --cache alice
    local values
    for values in 90 40,90 90,95; do
        tunectl run -q k.c --cache bob --param P=$values --retune
        tunectl cache pull -q --cache alice
        tunectl cache pull -q --cache bob
        assert_equal "$(shown alice), $(shown bob)" '1 false, 1 false'
    done
    assert_contains "$(tunectl report k.c --cache alice -o -)" '"config":[["P","1"]]'
    run -0 --separate-stderr tunectl best k.c --cache alice --param P=90 --json
    assert_equal "$(events best '[.config.P, .provisional]')" '[90,false]'
}

@test "nor does one that a playbook or --spec narrows" {
    export TUNECTL_CACHE=$PWD/cache
    ranked k.c 1
    tunectl run -q k.c
    local keys
    for keys in 'params: {P: [90]}' 'require: [P > 1]' 'param: {P: [40, 90]}'; do
        echo "tasks: [{tune: k.c, $keys}]" >play.yml
        tunectl play -q play.yml
        assert_equal "$(shown)" '1 false'
    done
    echo 'params: {P: [90, 40]}' >few.yml
    tunectl run -q k.c --spec few.yml
    assert_equal "$(shown)" '1 false'
    echo 'params: {P: [90, 20]}' >other.yml
    tunectl run -q k.c --spec other.yml
    assert_equal "$(shown)" '20 false'
}

@test "among narrowed runs alone, the fastest config stays the winner" {
    export TUNECTL_CACHE=$PWD/cache
    ranked k.c 1
    tunectl run -q k.c --param P=1
    tunectl run -q k.c --param P=40,90
    assert_equal "$(shown)" '1 false'
}

@test "an edited list gets its new winner, and so does an edit that is undone" {
    export TUNECTL_CACHE=$PWD/cache
    ranked k.c 1 && tunectl run -q k.c
    ranked k.c 1 '[40, 90]' && tunectl run -q k.c
    assert_equal "$(shown)" '40 false'
    ranked k.c 1 && tunectl run -q k.c --dry-run
    assert_equal "$(shown)" '40 false'
    run -0 --separate-stderr tunectl run k.c --json
    assert_equal "$(events best .cached) $(shown)" 'true 1 false'
    cp -r cache before
    tunectl run -q k.c
    diff -r before cache
}
