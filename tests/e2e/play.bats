# shellcheck disable=SC2016,SC2154 # ${NAME} is for tunectl to expand; bats sets $stderr
load helpers/common
load helpers/sshd
load helpers/jobs
load helpers/play

setup() { setup_jobs; }
teardown() { teardown_jobs; }

# A job that the gate can hold, then a second job, an export and a notification.
write_gated_playbook() {
    start_host alpha
    start_webhook
    close_gate alpha
    cat >play.yml <<EOF
- name: nightly
  inventory: $INVENTORY
  hosts: [alpha]
  timeout: 10m
  tasks:
    - tune: nap.c
    - {tune: nap.c, shape: {N: 8}, param: {X: [3, 4]}, seed: 1}
    - {export: nap.c, format: json, to: out/nap.json}
    - notify: $WEBHOOK/hook
EOF
}

assert_all_done_once() {
    assert_equal "$(jq -c '[.outcome, (.winners | length), .evaluated]' posts)" '["ok",2,8]'
    test -s out/nap.json
}

@test "every kind of task runs over one connection, with paths from the playbook's folder" {
    start_host alpha
    start_webhook
    mkdir 'books [1]'
    cat >'books [1]/play.yml' <<EOF
- name: sweep
  hosts: alpha
  param: X=3,4
  tasks:
    - tune: ../*.c
    - tune: ../nap.c
      shapes: [{N: 8}]
    - {tune: ../nap.c, tag: other}
    - {export: ../nap.c, format: json, to: out/nap.json}
    - push: shared
    - notify: \${WEBHOOK}/a/hook?key=secret
    - {notify: $WEBHOOK/alarm, when: failure}
EOF
    run -0 --separate-stderr tunectl play 'books [1]/play.yml' -i "$INVENTORY" --json -v
    assert_one_frame
    assert_equal "$(outcomes)" 'ok ok ok ok ok ok skipped'
    assert_equal "$(events best .shape.N | xargs) $(events 'done' .evaluated)" '4 8 4 6'
    assert_equal "$(grep -c 'Accepted publickey' "$SSHD_DIR/alpha/log")" 1
    refute_contains "$output$stderr$(cat "$HOME"/.local/state/tunectl/plays/*)" secret
    assert_contains "$(<heads)" 'POST /a/hook?key=secret '
    assert_equal "$(jq -c '[.name, .outcome, (.jobs | length), .evaluated]' posts)" '["sweep","ok",2,6]'
    test -s 'books [1]/out/nap.json'
    run -0 tunectl best nap.c --cache 'books [1]/shared' --shape N=8 --param X=3,4
}

@test "a task may hold a whole spec, with the keys that are also flags" {
    mkdir headers && echo '#define TWO 2' >headers/two.h
    printf '%s\n' '#include "two.h"' 'void plain(int *y) { *y = TWO; }' 'void other(int *y) {}' \
        'void tuned(int *y) { *y = A; }' >bare.c
    cat >play.yml <<EOF
tasks:
  - tune: bare.c
    kernel: tuned
    include: headers
    params: {A: [1, 2]}
    args: {y: "out i32[1]"}
    verify: {kernel: plain}
EOF
    run -0 --separate-stderr tunectl play play.yml --json
    assert_equal "$(events best '[.kernel, .config.A, .verified]')" '["tuned",2,"reference"]'

    echo 'template <int B> __global__ void fill(int *y) { *y = B; }' >fill.cu
    printf '%s\n' 'params: {A: [1]}' 'block: 1' 'grid: 1' 'args: {y: "out i32[1]"}' 'kernel: fill<A>' >fill.tune.yml
    echo 'tasks: [{export: fill.cu, kernel: "fill<A // UNKNOWN>", format: json, to: x}]' >play.yml
    run -2 tunectl play play.yml
    assert_contains "$output" "unknown name 'UNKNOWN'"
}

@test "a bad kernel or pattern costs only itself, and the webhook hears of it" {
    start_webhook
    sed 's/y\[i\] = i + 1;/oops/' nap.c >broken.c
    echo 'void bare(void) {}' >bare.c
    cat >play.yml <<EOF
tasks:
  - {tune: ["*.c", "*.none"], param: "X=3,4"}
  - {export: broken.c, format: json, to: broken.json}
  - {export: nap.c, format: json, to: nap.json, param: "X=3,4"}
  - {push: shared, when: success}
  - {notify: $WEBHOOK, when: failure}
EOF
    run -3 --separate-stderr tunectl play play.yml --json
    assert_equal "$(outcomes)" 'partial failed ok skipped ok'
    assert_equal "$(events spec_error .file | xargs)" 'bare.c *.none'
    assert_equal "$(jq -c '[.status, (.winners | length), (.errors | length)]' posts)" '[3,1,3]'
}

@test "a shape that two tasks name is searched once" {
    printf '%s\n' 'tasks:' '- {tune: nap.c, params: {X: [4, 3]}}' '- {tune: nap.c, params: {X: [4, 3, 5]}}' >play.yml
    run -0 --separate-stderr tunectl play play.yml --json
    assert_equal "$(tried)" '3 4 5'
}

@test "the command line outranks a task, a task its play, and a play the settings" {
    printf '%s\n' '- shape: N=2' '  tag: play' '  param: X=3' '  tasks:' '  - tune: nap.c' \
        '  - {tune: nap.c, shape: [N=3, {N: 5}]}' >play.yml
    TUNECTL_TAG=setting run -0 --separate-stderr tunectl play play.yml --json
    assert_equal "$(events best .shape.N | xargs)" '2 3 5'
    run -0 tunectl best nap.c --tag play --shape N=2
    run -0 --separate-stderr tunectl play play.yml --json --shape N=7
    assert_equal "$(events best .shape.N | xargs)" 7
}

@test "a mistake anywhere in a playbook is named with its line before anything runs" {
    refused() {
        printf '%s\n' '- tasks:' '  - tune: nap.c' "$1" >play.yml
        run -2 --separate-stderr tunectl play play.yml --json
        assert_contains "$stderr" 'play.yml:3: '
        assert_contains "$stderr" "$2"
        assert_one_frame
        assert_equal "$(count_events trial)" 0
    }
    refused '  budgte: 2h' "did you mean 'budget'?"
    refused '  budget: soon' 'a duration'
    refused '  shapes: [{N: 1}]' 'a key of the spec belongs on'
    refused '  - tun: nap.c' "did you mean 'tune'"
    refused '  - {tune: nap.c, push: there}' 'two actions'
    refused '  - {tune: nap.c, when: tuesday}' 'always, success or failure'
    refused '  - {tune: nap.c, window: late}' 'late'
    refused '  - {export: nap.c, format: pdf, to: x}' pdf
    refused '  - {export: nap.c, format: json}' 'to: PATH'
    refused '  - notify: hooks.example.com' 'https://'
    refused '- name: empty' 'no list of tasks'
    run -2 tunectl play missing.yml
}

@test "--dry-run says what each task would do, and does none" {
    write_gated_playbook
    run -0 --separate-stderr tunectl play play.yml --dry-run
    assert_contains "$output" 'WOULD RUN ON'
    assert_contains "$output" 'would export nap.c as json to out/nap.json'
    assert_contains "$output" "would notify $WEBHOOK"
    test ! -e posts -a ! -e out -a ! -e "$HOME/.local/state/tunectl/plays"
}

@test "wait does the tasks that --detach left, from any folder" {
    write_gated_playbook
    run -0 --separate-stderr tunectl play play.yml --detach --json --cache elsewhere
    assert_equal "$(jq -r .event <<<"$output")" job
    local job=$output
    await_gate alpha
    run -0 --separate-stderr tunectl play play.yml --detach --json --cache elsewhere
    assert_equal "$output" "$job"
    test ! -e posts

    open_gate alpha
    run -0 --separate-stderr env -C / "$TUNECTL_BIN" wait nightly --json
    assert_one_frame
    assert_equal "$(outcomes)" 'ok ok ok ok'
    run -0 tunectl wait nightly
    assert_all_done_once
}

@test "an overlapping play joins the first, and each task is done once" {
    write_gated_playbook
    in_background first play play.yml --json
    local first=$PID
    await_gate alpha
    in_background second play "$PWD/play.yml" --json
    eventually has_trials second 3
    open_gate alpha
    finish first "$first" 0
    local job
    job=$(events job .job)
    finish second "$PID" 0
    assert_one_frame
    assert_equal "$(events job .job)" "$job"
    assert_all_done_once
}

@test "the next play takes up one that was killed" {
    write_gated_playbook
    in_background first play play.yml --json
    await_gate alpha
    kill -KILL "$PID"
    finish first "$PID" 137
    in_background second play play.yml --json
    eventually has_trials second 3
    open_gate alpha
    finish second "$PID" 0
    assert_equal "$(events job .job)" "$(head -1 first.out | jq -r .job)"
    assert_all_done_once
}

@test "Ctrl-C ends the play, and its other tasks are not done" {
    write_gated_playbook
    in_background first play play.yml --json
    await_gate alpha
    kill -INT "$PID"
    finish first "$PID" 130
    assert_equal "$(outcomes)" cancelled
    run -130 tunectl wait nightly
    test ! -e posts
}

@test "wait stores the job of a playbook that was edited, and does no more" {
    write_gated_playbook
    open_gate alpha
    run -0 tunectl play play.yml --detach
    echo '    - push: shared' >>play.yml
    run -3 --separate-stderr tunectl wait --json
    assert_nap_won
    assert_contains "$stderr" 'was edited'
    test ! -e posts
}

@test "a webhook that refuses, or is not set, fails its task alone" {
    start_webhook 404
    printf '%s\n' 'tasks:' '- {tune: nap.c, param: X=3}' '- notify: ${WEBHOOK}/secret' '- notify: ${UNSET}' >play.yml
    run -3 tunectl play -q play.yml
    assert_contains "$output" "cannot notify $WEBHOOK: it answered with HTTP status 404"
    assert_contains "$output" 'play.yml:4: the variable UNSET is not set'
    refute_contains "$output" secret
}
