#!/usr/bin/env bats
load helpers/common

setup() { isolate; }

# record FILE SCALE: 1,560 rows, best at x=13 y=5 mode=tiled. x=y has no row, and x>37 fails.
record() {
    awk -v scale="$2" 'BEGIN {
        print "x,y,mode,status,time_ms,compile_ms"
        for (x = 1; x <= 40; x++) for (y = 1; y <= 20; y++) for (m = 0; m < 2; m++) {
            if (x == y) continue
            time = scale * (1 + ((x - 13) ^ 2 + (y - 5) ^ 2) / 50 + m)
            print x "," y "," (m ? "plain" : "tiled") "," (x > 37 ? "run_failed," : "ok," time) ",1000"
        }
    }' >"$1"
}

refused() { # CONTENT MESSAGE
    printf '%b' "$1" >bad.csv
    run -2 --separate-stderr tunectl replay bad.csv --json
    assert_contains "${stderr?}" "$2"
    assert_equal "$output" ""
}

@test "replay prints run's events, converges and says why" {
    record blur__A1.csv 1
    zstd -q blur__A1.csv
    run -0 --separate-stderr tunectl replay blur__A1.csv.zst --parallel 16 --json
    assert_equal "$(jq -r .event <<<"$output" | uniq | xargs)" "job trial best done"
    assert_equal "$(events best '[.kernel, .device, .config, .time_ms]')" \
        '["blur","A1",{"x":13,"y":5,"mode":"tiled"},1]'
    assert_equal "$(events 'done' .evaluated)" "$(events trial .config | sort -u | wc -l)"
    assert_equal "$(count_events trial '.config.x == .config.y')" 0
    assert_equal "$(events 'done' '[.end, .evaluated < 300]')" '["converged",true]'
    assert_contains "$stderr" "of 1560 configs: the last"
}

@test "the same seed gives the same replay" {
    record s.csv 1
    trials() { tunectl replay s.csv -q --json --trials 40 --parallel 4 "$@" | jq -c 'del(.at)'; }
    assert_equal "$(trials --seed 3)" "$(trials --seed 3)"
    [ "$(trials --seed 3)" != "$(trials --seed 4)" ]
}

@test "--strategy, --trials and --budget steer it" {
    record s.csv 1
    run -0 tunectl replay s.csv -q --json --strategy exhaustive
    assert_equal "$(count_events trial)" 1560
    assert_equal "$(count_events trial '.status == "launch_error" and .time_ms == null')" 120
    run -0 tunectl replay s.csv -q --json --strategy random --trials 25
    assert_equal "$(events 'done' '[.end, .evaluated]')" '["trials",25]'
    run -0 tunectl replay s.csv -q --json --budget 30s
    assert_equal "$(events 'done' '[.end, .evaluated > 20, .evaluated <= 30]')" '["budget",true,true]'
}

@test "--warm guides the search, and its times never show" {
    record s.csv 1
    record other.csv 0.01
    run -0 tunectl replay s.csv --warm other.csv --trials 1
    assert_contains "$output" "best: x=13 y=5 mode=tiled"
    assert_contains "$output" "1.000 ms, 100.0% of the optimum"
    printf 'z,time_ms\n1,1\n' >other.csv
    run -0 tunectl replay s.csv --warm other.csv --trials 9
    assert_contains "$output" "guides nothing"
}

@test "--warm knows a config that lacks a parameter" {
    printf '%s\n' variant,P,Q,time_ms a,1,,5 a,2,,4 b,,1,3 b,,2,1 b,,3,2 >s.csv
    run -0 tunectl replay s.csv --warm s.csv --trials 1
    assert_contains "$output" "best: variant=b Q=2"
}

@test "CSV works as people save it" {
    printf '\xef\xbb\xbfT, "a ""b""" ,status,time_ms,note\r\n"pair<a, b>",1.5,ok,2e-1,"two\r\nlines"\r\n\r\nf16,true,compile_failed,,\r\nf16,,wrong_result,,x' >s.csv
    run -0 tunectl replay s.csv -q --json
    assert_equal "$(events trial '[.config, .status]' | LC_ALL=C sort)" \
        '[{"T":"f16","a \"b\"":true},"compile_error"]
[{"T":"f16"},"wrong_result"]
[{"T":"pair<a, b>","a \"b\"":1.5},"ok"]'
    printf '%s\n' FLAG,time_ms "'-O3,1" >s.csv
    run -0 tunectl replay s.csv -q --json
    assert_equal "$(events best .config.FLAG)" -O3
    printf 'B;time_ms\n1;0,5\n2;0,25\n' | iconv -t UTF-16 >s.csv
    run -0 tunectl replay s.csv -q --json
    assert_equal "$(events best '[.config.B, .time_ms]')" '[2,0.25]'
    printf '%s\n' '"M,N";STATUS;status;Time_ms' '1;2;ok;3' >s.csv
    run -0 tunectl replay s.csv -q --json
    assert_equal "$(events best .config)" '{"M,N":1,"STATUS":2}'
}

@test "a bad recording is refused with its line" {
    refused '' "has no column 'time_ms'"
    refused 'B,status,time_ms\n' "there are no rows"
    refused 'B,B,time_ms\n' "two columns are called 'B'"
    refused 'B,status,time_ms\n1,ok,1\n2,ok\n' "bad.csv:3: the row has 2 cells"
    refused 'B,status,time_ms\n1,ok,nan\n' "bad.csv:2: time_ms is 'nan'"
    refused 'B,status,time_ms\n1,fine,1\n' "unknown status 'fine'"
    refused 'B,status,time_ms\n1,ok,1\n1,ok,2\n' "bad.csv:3: an earlier row has the same config"
    refused 'B,status,time_ms\n"1,ok,1\n' "bad.csv:2: a quote is never closed"
    refused 'B,time_ms\n1,2\n\x002,1\n' "bad.csv:3: the file holds a NUL byte"
    refused '{"schema_version": "1.0.0", "results": []}' "bad.csv:1: the file is JSON, not CSV"
    refused '\x28\xb5\x2f\xfd\x00' "bad.csv"
    run -2 tunectl replay /dev/stdin <<<$'B,time_ms\n1,1'
    assert_contains "$output" "cannot come from standard input"
    run -2 tunectl replay missing.csv
    assert_contains "$output" "missing.csv"
}

@test "a space in which everything failed has no result" {
    printf 'B,status,time_ms\n1,crash,\n' >s.csv
    run -1 --separate-stderr tunectl replay s.csv --json
    assert_equal "$(jq -r .event <<<"$output" | xargs)" "job trial done"
}
