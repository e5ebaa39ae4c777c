# Where `ssh HOST` works, so does the transport: credentials, configs and proxies.
load helpers/common
load helpers/sshd
load helpers/pipe

setup() { isolate; }

teardown() {
    [ -z "${SSH_AGENT_PID:-}" ] || kill "$SSH_AGENT_PID"
    stop_sshds
}

start_agent() { eval "$(ssh-agent -s -a "$BATS_TEST_TMPDIR/agent" 3>&-)" >/dev/null; }

authorize() { make_key "$@" && cat "$2.pub" >>"$AUTHORIZED_KEYS"; }

shows_last() { [ -e screen ] && [[ $(tail -n 1 screen) == *"$1"* ]]; }

type_answers() { # [PROMPT ANSWER]...
    while (($#)); do
        eventually shows_last "$1"
        echo "$2"
        shift 2
    done
}

on_screen() { script -qfec "$(printf '%q ' "$@")" /dev/null >screen; }

# on_terminal NAME [PROMPT ANSWER]...: like reach, on a terminal.
on_terminal() {
    rm -f screen
    type_answers "${@:2}" | on_screen "$PIPE" "$INVENTORY" "$1" 'echo reached' || true
    output=$(tr -d '\r' <screen)
}

@test "keys of every type and format log in" {
    start_sshd gpu
    authorize ecdsa ecdsa
    authorize ecdsa pem -m PEM
    authorize rsa rsa
    rm ecdsa.pub pem.pub
    for key in ecdsa pem; do
        reach gpu ansible_ssh_private_key_file=$key
        assert_reached libssh2
    done
    reach gpu ansible_ssh_private_key_file=rsa
    assert_reached
    refute_contains "$(<"$SSHD_DIR/gpu/log")" '[preauth]'
}

@test "an agent's keys log in, unless IdentitiesOnly leaves them out" {
    start_sshd gpu
    start_agent
    authorize ed25519 held
    make_key ed25519 refused
    ssh-add -q held
    rm held
    reach gpu ansible_ssh_private_key_file=refused
    assert_reached libssh2
    reach gpu ansible_ssh_private_key_file=held.pub 'ansible_ssh_extra_args=-o IdentitiesOnly=yes'
    assert_reached libssh2
    reach gpu ansible_ssh_private_key_file=refused 'ansible_ssh_extra_args=-o IdentitiesOnly=yes'
    assert_refused "host error: authentication failed"
    assert_contains "$output" "key 'refused' was refused"
}

@test "a failed login falls back once, to the keys that only ssh can use" {
    start_sshd gpu
    start_agent
    authorize rsa rsa
    make_key ed25519 refused
    ssh-add -q rsa
    reach gpu ansible_ssh_private_key_file=refused
    assert_reached

    ssh-add -qD
    : >"$SSHD_DIR/gpu/log"
    reach gpu ansible_ssh_private_key_file=refused
    assert_refused "openssh (the system's ssh): libssh2 could not log in"
    connections() { [ "$(grep -cE '^(Connection closed|Disconnected)' "$SSHD_DIR/gpu/log")" = 2 ]; }
    eventually connections
}

@test "a passphrase is asked for only when interactive, and never shown" {
    prepare_sshds
    authorize ed25519 locked -N 'open sesame' -a 1
    start_sshd gpu ansible_ssh_private_key_file=locked
    on_terminal gpu
    assert_refused "key 'locked' needs its passphrase"
    refute_contains "$output" "Enter passphrase"

    export PIPE_INTERACTIVE=1
    on_terminal gpu 'Enter passphrase' wrong 'Wrong' 'open sesame'
    assert_reached libssh2
    refute_contains "$output" sesame
    host_line gpu tunectl_transport=openssh >>"$INVENTORY"
    on_terminal gpu 'Enter passphrase' 'open sesame'
    assert_reached openssh
}

@test "many hosts share one prompt" {
    prepare_sshds
    authorize ed25519 locked -N 'open sesame' -a 1
    start_sshd gpu ansible_ssh_private_key_file=locked
    sed 's/^gpu /gpu[1:3] /' "$INVENTORY" >three
    type_answers 'Enter passphrase' 'open sesame' | on_screen "$TUNECTL_BIN" hosts -i three
    assert_equal "$(grep -c 'Enter passphrase' screen)" 1
    assert_equal "$(count_logins gpu)" 3
}

@test "hosts that each need the system's ssh to prompt take turns at the terminal" {
    prepare_sshds
    authorize ed25519 locked -N 'open sesame' -a 1
    start_sshd gpu ansible_ssh_private_key_file=locked tunectl_transport=openssh
    sed 's/^gpu /gpu[1:2] /' "$INVENTORY" >two
    { # The first answer is late, so that the other host has to wait for it.
        eventually grep -qs 'Enter passphrase' screen && sleep 1 && echo 'open sesame'
        eventually has_prompted_twice && sleep 0.2 && echo 'open sesame'
    } | on_screen "$TUNECTL_BIN" hosts -i two
    assert_equal "$(count_logins gpu)" 2
}

has_prompted_twice() { [ "$(grep -c 'Enter passphrase' screen)" = 2 ]; }

@test "a wrong password is not tried again and again" {
    start_sshd gpu --config 'PasswordAuthentication yes' ansible_user=nobody-here ansible_password=wrong
    for transport in libssh2 openssh; do
        reach gpu tunectl_transport=$transport
        assert_refused "host error: authentication failed"
        assert_contains "$output" "the password was refused"
    done
}

@test "a user certificate goes to the system's ssh" {
    make_key ed25519 authority
    make_key ed25519 user
    ssh-keygen -q -s authority -I me -n "$(id -un)" user.pub
    start_sshd gpu --config "TrustedUserCAKeys $PWD/authority.pub"
    reach gpu ansible_ssh_private_key_file=user
    assert_reached "openssh (the system's ssh): the key has a certificate"
}

@test "algorithms that libssh2 lacks, or may not use, go to the system's ssh" {
    start_sshd modern --config 'Ciphers chacha20-poly1305@openssh.com'
    reach modern
    assert_reached "openssh (the system's ssh): libssh2 and the host agree on no algorithms"
    start_sshd weak --config 'Ciphers aes128-cbc'
    reach weak tunectl_transport=libssh2
    assert_refused "host error: libssh2 and 'weak' agree on no algorithms"
    reach weak
    assert_refused "host error: cannot connect to 'weak'"
    assert_contains "$output" "no matching cipher"
}

@test "an alias works through Host and through Match" {
    start_sshd gpu
    local settings=("HostName 127.0.0.1" "Port $(sshd_port gpu)" "IdentityFile $SSH_KEY")
    printf '%s\n' 'Host plain.invalid' "${settings[@]}" >>"$SSH_CONFIG"
    for alias in plain matched; do
        host_line $alias.invalid "ansible_ssh_args=-F $SSH_CONFIG" >>"$INVENTORY"
    done
    reach plain.invalid
    assert_reached libssh2

    printf '%s\n' 'Match originalhost matched.invalid' "${settings[@]}" >>"$SSH_CONFIG"
    reach matched.invalid
    assert_reached libssh2
    echo 'NoSuchOption yes' >>"$SSH_CONFIG"
    reach gpu
    assert_refused "Bad configuration option: nosuchoption"
}

@test "with no ssh installed the inventory is enough, and a config that it names is not ignored" {
    start_sshd gpu
    run env PATH=/nonexistent "$PIPE" "$INVENTORY" gpu 'echo reached' </dev/null
    assert_refused "needs the system's ssh: only it can read '$SSH_CONFIG'"
    host_line gpu "ansible_ssh_common_args=-o 'UserKnownHostsFile=\"$KNOWN_HOSTS\"'" >>"$INVENTORY"
    run env PATH=/nonexistent "$PIPE" "$INVENTORY" gpu 'echo reached' </dev/null
    assert_reached "libssh2: no ssh is installed"
}

@test "a jump host is used, and never bypassed" {
    start_sshd bastion
    start_sshd gpu
    echo "IdentityFile $SSH_KEY" >>"$SSH_CONFIG"
    hop="127.0.0.1:$(sshd_port bastion)"
    host_line gpu "ansible_ssh_extra_args=-J $hop" >>"$INVENTORY"
    reach gpu
    assert_reached "openssh (the system's ssh): ProxyJump is set"
    assert_contains "$output" "endpoint: $hop"
    assert_equal "$(count_logins bastion)" 1

    reach gpu tunectl_transport=libssh2
    assert_refused "needs the system's ssh: ProxyJump is set"
    run env PATH=/nonexistent "$PIPE" "$INVENTORY" gpu 'echo reached' </dev/null
    assert_refused "install OpenSSH's client"
    assert_equal "$(count_logins gpu)" 1
}

@test "an unattended ssh cannot prompt, even for a jump host" {
    start_sshd bastion --unknown
    start_sshd gpu "ansible_ssh_extra_args=-J 127.0.0.1:$(sshd_port bastion)"
    on_terminal gpu
    assert_refused "$(fingerprint "$SSHD_DIR/bastion/key_ed25519.pub")"
    refute_contains "$output" "continue connecting"
}

@test "a ControlMaster is shared, and outlives the transport" {
    start_sshd gpu
    printf '%s\n' 'ControlMaster auto' 'ControlPath master' 'ControlPersist 60' >>"$SSH_CONFIG"
    for _ in 1 2; do
        reach gpu 3>&-
        assert_reached "openssh (the system's ssh): ControlPath is set"
    done
    assert_equal "$(count_logins gpu)" 1
    ssh_to gpu -O exit
}

@test "unknown arguments go to ssh, and a config cannot take the pipe or forward the agent" {
    start_sshd gpu
    start_agent
    printf '%s\n' 'RequestTTY force' 'RemoteCommand false' 'ForwardAgent yes' >>"$SSH_CONFIG"
    host_line gpu 'ansible_ssh_extra_args=-o RekeyLimit=1G' >>"$INVENTORY"
    # shellcheck disable=SC2016 # for the host's shell
    run -0 "$PIPE" "$INVENTORY" gpu 'test -t 1 || test -S "$SSH_AUTH_SOCK" || echo reached' </dev/null
    assert_reached "openssh (the system's ssh): only it knows the option 'RekeyLimit'"
}
