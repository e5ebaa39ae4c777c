# Completion and the man page follow the tables. Tab is pressed in the real shells, on a terminal.
load helpers/common
load helpers/completion

setup() {
    isolate
    mkdir -p 'some folder' bin
    touch 'some kernel.cu' other.yml
    printf '%s\n' '[rack]' gpu-one gpu-two >fleet.ini
    ln -s "$TUNECTL_BIN" bin/tunectl
    PATH=$PWD/bin:$PATH
}

offered() { tunectl --complete "$@" | cut -f1 | xargs; }

# Each line is typed, then Tab. The second half is what the line's last word must become.
completes_all() { # SHELL SETUP
    local cases=(
        'tunectl repl' replay
        'tunectl --cache x --json exp' export
        'tunectl run --stra' --strategy
        'tunectl run --strategy ex' exhaustive
        'tunectl run --strategy=ra' --strategy=random
        'tunectl export k.c -qf kern' kernel-tuner
        'tunectl run some\ k' 'some kernel.cu'
        'tunectl run --spec=oth' --spec=other.yml
        'tunectl cache ver' verify
        'tunectl cache merge som' 'some folder'
        'tunectl run -i fleet.ini --hosts gpu-one,ra' 'gpu-one,rack'
        'tunectl run --inventory=fleet.ini --hosts=rack:gpu-t' --hosts=rack:gpu-two
        'tunectl exec -- sha256s' sha256sum
        'tunectl run --trials oth' oth
    )
    local typed=() wanted=() i
    for ((i = 0; i < ${#cases[@]}; i += 2)); do
        typed+=("${cases[i]}") wanted+=("${cases[i + 1]}")
    done
    assert_equal "$(press_tab "$1" "$2" "${typed[@]}")" "$(printf '%s\n' "${wanted[@]}")"
}

@test "bash completes commands, flags, values, files and hosts" {
    completes_all bash "source '$ROOT/packaging/completions/tunectl.bash'"
}

@test "zsh completes commands, flags, values, files and hosts" {
    cp "$ROOT/packaging/completions/tunectl.zsh" "$HOME/_tunectl"
    completes_all zsh "fpath=(~ \$fpath); autoload -U compinit; compinit -u -D"
}

@test "fish completes commands, flags, values, files and hosts" {
    completes_all fish "source '$ROOT/packaging/completions/tunectl.fish'"
}

@test "completion and the man page have every command and flag of --help" {
    local command flag flags page section
    assert_equal "$(offered '')" "words $(listed_commands | xargs)"
    page=$(tunectl --manual | sed 's/\\-/-/g')
    for command in $(listed_commands); do
        flags=$(tunectl "$command" --help | sed -nE 's/^  (-., |    )(--[a-z-]+) .*/\2/p' | xargs)
        assert_equal "$(offered "$command" --)" "words $flags"
        section=$(sed -nE "/^.SH OPTIONS/,/^.SH/p; /^.SS tunectl $command( |$)/,/^.S[SH]/p" <<<"$page")
        for flag in $flags; do
            assert_contains "$section" "\\fB$flag\\fR"
        done
    done
}

@test "jobs complete by id and by name, unless the name is more than a word to a shell" {
    printf '%s\n' '/* tunectl:' 'args: {y: "out i32[1]"}' '*/' 'void f(int *y) { *y = 1; }' >k.c
    run -0 --separate-stderr tunectl run k.c --name nightly --json
    local job
    job=$(events job .job)
    assert_equal "$(offered wait '')" "words $job nightly"
    assert_equal "$(offered wait nightly '')" words
    sed -i 's/"nightly"/"night;ly"/' "$HOME/.local/state/tunectl/jobs/$job/job.json"
    assert_equal "$(offered cancel n)" words
}

@test "Tab runs no inventory script" {
    mkdir scripts
    printf '%s\n' '#!/bin/sh' "touch '$PWD/ran'" 'echo "{}"' >scripts/cloud
    chmod +x scripts/cloud
    for inventory in scripts/cloud scripts fleet.ini,scripts; do
        assert_equal "$(offered run -i "$inventory" --hosts '')" 'words localhost'
    done
    [ ! -e ran ]
    assert_equal "$(TUNECTL_INVENTORY=fleet.ini offered hosts '')" 'words localhost all gpu-one rack gpu-two'
}

@test "a line with mistakes still gets an answer" {
    assert_equal "$(offered)" "$(offered '')"
    assert_equal "$(offered run --nonsense -qz -q-x - --str)" 'words --strategy'
    assert_equal "$(offered run --nonsense=)" words
    assert_equal "$(offered run -- --str)" files
    assert_equal "$(offered jobs x '')" words
    assert_equal "$(offered help fet)" 'words fetch'
}
