# Host keys, with OpenSSH as the oracle.
load helpers/common
load helpers/sshd
load helpers/pipe

setup() { isolate; }
teardown() { stop_sshds; }

start_unknown_host() {
    start_sshd gpu --unknown
    make_key ed25519 other
    name="[127.0.0.1]:$(sshd_port gpu)" key=$(<"$SSHD_DIR/gpu/key_ed25519.pub") other=$(<other.pub)
}

# judged VERDICT LINE...: with those lines as known_hosts, both ssh and libssh2 come to that verdict.
judged() {
    local verdict=$1 theirs ours
    printf '%s\n' "${@:2}" >"$KNOWN_HOSTS"
    run ssh_to gpu -o KexAlgorithms=curve25519-sha256 echo reached
    theirs=$(verdict_of_output)
    reach gpu tunectl_transport=libssh2
    ours=$(verdict_of_output)
    assert_equal "ssh: $theirs, tunectl: $ours" "ssh: $verdict, tunectl: $verdict"
}

verdict_of_output() {
    case ${output,,} in
    reached*) echo known ;;
    *'is revoked'* | *'revoked host key'*) echo revoked ;;
    *'has changed'*) echo changed ;;
    *'unknown host key'* | *'verification failed'*) echo unknown ;;
    *) echo "$output" ;;
    esac
}

@test "names match as in OpenSSH: lists, wildcards, negation, hashes and ports" {
    start_unknown_host
    judged known "elsewhere,$name $key"
    judged known "[127.0.?.*]:* $key"
    judged unknown "*,!$name,!127.0.0.1 $key"
    judged unknown "[127.0.0.1]:1 $key"
    judged known "127.0.0.1 $key"
    judged unknown "127.0.0.1 $other"
    judged changed "127.0.0.1 $key" "$name $other"

    echo "$name $key" >hashed
    ssh-keygen -q -H -f hashed
    judged known "$(<hashed)"
    judged changed "$(cut -d' ' -f1 hashed) $other"
}

@test "keys are judged as in OpenSSH: revoked, changed, several and of other types" {
    start_unknown_host
    make_key ecdsa ecdsa
    judged revoked "$name $key" "@revoked * $key"
    judged known "@revoked * $other" "@revoked elsewhere $key" "$name $key"
    judged known "$name $other" "$name $key" "$name $other"
    judged changed "$name $(<ecdsa.pub)"
    judged unknown "@cert-authority * $key"
}

@test "malformed lines and CRLF cost the other lines nothing" {
    start_unknown_host
    judged known "garbage" "$name ssh-ed25519" "|1|x|y $key" "@odd $name $other" $'\t'"$name"$'\t'"${key% }"$'\r'
    judged unknown "# $name $key" "$name ssh-rsa ${key#* }" "$name ${other:0:60}" "@odd $name $key"
}

@test "the recorded type of key is the one asked for" {
    start_sshd gpu --host-key ed25519 --host-key ecdsa --host-key rsa --unknown
    record="[127.0.0.1]:$(sshd_port gpu)"
    echo "$record $(<"$SSHD_DIR/gpu/key_ecdsa.pub")" >"$KNOWN_HOSTS"
    reach gpu
    assert_reached libssh2
    echo "$record $(<"$SSHD_DIR/gpu/key_rsa.pub")" >"$KNOWN_HOSTS"
    reach gpu
    assert_reached
}

@test "an unknown key fails with its fingerprint and the remedy, in both transports" {
    start_unknown_host
    for transport in libssh2 openssh; do
        reach gpu tunectl_transport=$transport
        assert_refused "host error: unknown host key for 'gpu'"
        assert_contains "$output" "$(fingerprint "$SSHD_DIR/gpu/key_ed25519.pub")"
        assert_contains "$output" "StrictHostKeyChecking=accept-new"
    done
    [ ! -s "$KNOWN_HOSTS" ]
}

@test "accept-new records the key where ssh-keygen finds it, and still refuses a change" {
    start_unknown_host
    for hash in no yes; do
        printf 'elsewhere %s' "$other" >'new hosts'
        local options="-o StrictHostKeyChecking=accept-new -o HashKnownHosts=$hash"
        options+=" -o 'UserKnownHostsFile=\"new hosts\"'"
        reach gpu "ansible_ssh_extra_args=$options"
        assert_reached libssh2
        assert_contains "$(ssh-keygen -F "$name" -f 'new hosts')" "${key% }"
        ssh-keygen -F elsewhere -f 'new hosts'
    done
    refute_contains "$(<'new hosts')" 127.0.0.1

    echo "$name $other" >'new hosts'
    reach gpu "ansible_ssh_extra_args=$options"
    assert_refused "new hosts:1"
}

@test "a changed or revoked key ends it: no fallback, and no login" {
    start_unknown_host
    echo "$name $other" >"$KNOWN_HOSTS"
    reach gpu
    assert_refused "transport: libssh2"
    assert_contains "$output" "host error: the host key of 'gpu' has changed"
    reach gpu tunectl_transport=openssh
    assert_refused "$(fingerprint "$SSHD_DIR/gpu/key_ed25519.pub"), not the key in $KNOWN_HOSTS:1"

    printf '%s\n' "$name $key" "@revoked * $key" >"$KNOWN_HOSTS"
    reach gpu ansible_host_key_checking=false
    assert_refused "transport: libssh2"
    assert_contains "$output" "is revoked"
    reach gpu tunectl_transport=openssh
    assert_refused "host error: the host key of 'gpu' is revoked"
    assert_equal "$(count_logins gpu)" 0
}

@test "checking can be turned off, and a key recorded under an alias" {
    start_unknown_host
    reach gpu 'ansible_ssh_extra_args=-o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null'
    assert_reached libssh2
    echo "GPU-Alias $key" >"$KNOWN_HOSTS"
    reach gpu 'ansible_ssh_extra_args=-o HostKeyAlias=gpu-alias'
    assert_reached libssh2
}

@test "a host certificate goes to the system's ssh" {
    prepare_sshds
    mkdir "$SSHD_DIR/gpu"
    make_key ed25519 authority
    make_key ed25519 "$SSHD_DIR/gpu/key_ed25519"
    ssh-keygen -q -s authority -h -I gpu -n 127.0.0.1 "$SSHD_DIR/gpu/key_ed25519.pub"
    start_sshd gpu --unknown --config "HostCertificate $SSHD_DIR/gpu/key_ed25519-cert.pub"
    echo "@cert-authority * $(<authority.pub)" >"$KNOWN_HOSTS"
    reach gpu
    assert_reached "openssh (the system's ssh): known_hosts names a certificate authority"
}
