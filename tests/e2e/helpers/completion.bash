# Presses Tab in a real interactive shell, on a terminal.

# press_tab SHELL SETUP LINE...: types each line and Tab, and prints what its last word has become.
press_tab() {
    local shell=$1 setup=$2 dir line count=0
    dir=$(mktemp -d)
    # shellcheck disable=SC2016
    printf '%s\n' '#!/bin/sh' 'for word; do :; done' "echo \"\${word%/}\" >>'$dir/words'" >"$dir/record"
    chmod +x "$dir/record"
    case $shell in
    bash) shell='bash --norc -i' ;;
    zsh) shell='zsh -f -i' setup="bindkey -e; $setup" ;;
    fish) mkdir -p "$HOME/.local/share/fish/generated_completions" ;; # or it reads every man page
    esac
    {
        printf '%s\n' "$setup"
        for line in "${@:3}"; do
            printf '%s\t\001%s \n' "$line" "$dir/record" # Ctrl-A goes to the line's start
            eventually has_lines "$dir/words" $((++count)) || break
        done
        echo exit
    } | TERM=xterm timeout 300 script -qec "$shell" "$dir/screen" >/dev/null
    cat "$dir/words" || cat "$dir/screen" >&2
}

has_lines() { [ -e "$1" ] && (($(wc -l <"$1") >= $2)); }
