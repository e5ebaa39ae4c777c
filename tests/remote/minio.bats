#!/usr/bin/env bats
# The remote cache on MinIO, which checks signatures and pages its listings as S3 does.
load ../e2e/helpers/common
load servers

SECRET=s3cret/of+the-test

launch_minio() {
    mkdir -p "$SERVER_DIR/data/bucket"
    export HOME=$SERVER_DIR MINIO_ROOT_USER=tester MINIO_ROOT_PASSWORD=$SECRET
    export MINIO_BROWSER=off MINIO_UPDATE=off MINIO_SITE_REGION=eu-test-1
    exec "$MINIO_BIN" server --quiet --address "127.0.0.1:$PORT" "$SERVER_DIR/data"
}

minio_is_up() { curl -sf --noproxy '*' "http://127.0.0.1:$PORT/minio/health/cluster"; }
setup_file() { start_server launch_minio minio_is_up; }
teardown_file() { stop_server; }

setup() {
    isolate_from_remotes
    export AWS_ENDPOINT_URL=http://127.0.0.1:$PORT AWS_REGION=eu-test-1
    export AWS_ACCESS_KEY_ID=tester AWS_SECRET_ACCESS_KEY=$SECRET
}

@test "two writers at once leave over 1,000 objects that all come back" {
    check_two_writers "s3://bucket/team cache/a+b=é"
}

@test "no one on a team tunes the same thing twice" {
    check_runs_share_results s3://bucket "$SECRET"
}

@test "a refusal gives its cause and no secret" {
    AWS_SECRET_ACCESS_KEY=wrong-secret run -1 tunectl cache pull s3://bucket -v
    assert_contains "$output" SignatureDoesNotMatch
    refute_contains "$output" wrong-secret
    AWS_REGION=us-east-2 run -1 tunectl cache pull s3://bucket
    assert_contains "$output" "set AWS_REGION"
    AWS_ACCESS_KEY_ID='' AWS_SECRET_ACCESS_KEY='' run -1 tunectl cache pull s3://bucket
    assert_contains "$output" "set AWS_ACCESS_KEY_ID"
    run -1 tunectl cache pull s3://absent/cache
    assert_contains "$output" "create the bucket"
}

@test "temporary credentials work from a profile" {
    curl -sf --aws-sigv4 aws:amz:eu-test-1:sts --user "tester:$SECRET" \
        --data 'Action=AssumeRole&Version=2011-06-15' "$AWS_ENDPOINT_URL/" >role.xml
    field() { sed -n "s,.*<$1>\(.*\)</$1>.*,\1,p" role.xml; }
    mkdir "$HOME/.aws"
    printf '[ci]\naws_access_key_id = %s\naws_secret_access_key = %s\naws_session_token = %s\n' \
        "$(field AccessKeyId)" "$(field SecretAccessKey)" "$(field SessionToken)" >"$HOME/.aws/credentials"
    unset AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY
    fill ours 0 0 1
    AWS_PROFILE=ci run -0 tunectl cache push s3://bucket/temporary --all --cache ours --json
    assert_equal "$(tally)" "[3,0,0]"
}
