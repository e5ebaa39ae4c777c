# Playbooks, and a webhook for them to notify. Load after jobs.bash, whose teardown stops it.

# start_webhook [STATUS]: sets $WEBHOOK. What is posted to it lands in ./posts and ./heads.
start_webhook() {
    cc -o webhook "$ROOT/tests/fixtures/play/webhook.c"
    ./webhook "${1:-204}" >webhook.port 3>&- &
    eventually test -s webhook.port
    WEBHOOK=http://127.0.0.1:$(<webhook.port)
    export WEBHOOK
}

outcomes() { events task .outcome | xargs; }

assert_one_frame() {
    assert_equal "$(jq -r .event <<<"${output?}" | sed -n '1p;$p' | xargs)" 'job done'
    assert_equal "$(count_events job) $(count_events 'done')" '1 1'
}
