# Help, typos and settings.
load helpers/common

setup() { isolate; }

@test "every command is listed and has help" {
    run -0 tunectl --help
    local commands
    mapfile -t commands < <(listed_commands)
    assert_contains " ${commands[*]} " ' run '
    for command in "${commands[@]}"; do
        run -0 tunectl "$command" --help
        assert_contains "$output" "usage: tunectl $command"
    done
}

@test "bad usage exits 2 and says what to write" {
    run -2 tunectl rnu
    assert_contains "$output" "did you mean \`tunectl run\`?"
    run -2 tunectl run --trails 5 k.c
    assert_contains "$output" 'did you mean --trials?'
    run -2 tunectl run --budget soon k.c
    assert_contains "$output" 'give a duration'
    run -2 tunectl run
    assert_contains "$output" 'run needs FILE'
}

@test "a file without a command, and a program's flag without dashes, get the line to type" {
    run -2 tunectl gemm.cu
    assert_contains "$output" 'tunectl run gemm.cu'
    run -2 tunectl nightly.yml
    assert_contains "$output" 'tunectl play nightly.yml'
    run -2 tunectl run train.py --epochs 3
    assert_contains "$output" 'arguments go after --'
    run -2 tunectl check train.py --epochs 3
    refute_contains "$output" 'after --'
}

@test "exec leaves to its command all that follows the command's name" {
    run -0 tunectl exec --on-miss fail printf '%s ' -v --help -- --json
    assert_equal "$output" '-v --help -- --json '
}

@test "a flag beats a variable, which beats the config file" {
    mkdir -p "$HOME/.config/tunectl"
    echo 'strategy: from-file' >"$HOME/.config/tunectl/config.yml"
    run -2 tunectl run k.c
    assert_contains "$output" "config.yml:1: --strategy cannot be 'from-file'"
    TUNECTL_STRATEGY=from-variable run -2 tunectl run k.c
    assert_contains "$output" "TUNECTL_STRATEGY: --strategy cannot be 'from-variable'"
    TUNECTL_STRATEGY=from-variable run -2 tunectl run --strategy from-flag k.c
    assert_contains "$output" "'from-flag'"
}

@test "a misspelt setting is refused" {
    mkdir -p "$HOME/.config/tunectl"
    echo 'cahce: /x' >"$HOME/.config/tunectl/config.yml"
    run -2 tunectl hosts --list
    assert_contains "$output" "config.yml:1: unknown setting 'cahce'"
}

@test "a run with stdout and stderr closed keeps its records whole" {
    printf '%s\n' '/* tunectl:' 'params: {P: [1, 2]}' 'args: {y: "out i32[1]"}' '*/' \
        'void f(int *y) { *y = P > 0; }' >k.c
    tunectl run -v --json k.c >&- 2>&-
    run -0 tunectl cache verify
    run -0 tunectl best k.c
}

@test "results that stdout has no room for are a failure" {
    into_full_disk() { tunectl "$@" >/dev/full; }
    run -1 into_full_disk hosts --list
    assert_contains "$output" 'cannot write to stdout: No space left on device'
    run -1 into_full_disk hosts --list --json
}

@test "-q prints nothing while all is well" {
    printf '%s\n' '/* tunectl:' 'args: {y: "out i32[1]"}' '*/' 'void f(int *y) { *y = 1; }' >k.c
    for command in 'run k.c' 'check k.c' 'best k.c' hosts 'hosts --list' jobs wait 'cache ls' clean; do
        # shellcheck disable=SC2086
        run -0 tunectl $command -q
        assert_equal "$command: $output" "$command: "
    done
}
