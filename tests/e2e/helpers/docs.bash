# shellcheck disable=SC2016 # backticks are Markdown's
# Holds Markdown pages against the product. A fenced block is tried by its language, which one more
# word may follow:
#
#   sh, console     each `tunectl` line must fit the flag tables, and is run if it needs only files
#                   that exist; each `make` target must exist
#   cuda, c         a kernel with its spec, for `check`
#   yaml            a playbook if it has `tasks:`, else keys of a spec
#   yaml settings   config.yml
#   yaml play       keys of a play
#   ini, json, csv  an inventory, any JSON, a recording for `replay`
#   text            no example: a diagram or a layout
#   LANGUAGE not-run    is not tried; in sh and console, that excuses the lines of other programs
#
# Nothing here reaches a host or a URL: commands that would get --dry-run and --hosts localhost.

# What the pages' commands name.
lay_out_examples() {
    cp -r "$ROOT"/{kernels,playbooks,inventories} .
    cp kernels/sgemm.cu gemm.cu
    cp kernels/triton_matmul.py train.py
    mkdir configs blocks
    make -C "$ROOT" -qp no-such-target 2>/dev/null | sed -n 's/^\.PHONY: //p' | tr ' ' '\n' >targets
}

complain() { echo "$PLACE: $*"; }

# tolerate 'STATUS...' ARGUMENT...: runs tunectl, which must blame no file.
tolerate() {
    local said status=0
    said=$(tunectl --json "${@:2}" 2>&1) || status=$?
    [[ " $1 " == *" $status "* && $said != *'"event":"spec_error"'* ]] ||
        complain "\`tunectl ${*:2}\` gave $status: $(grep -v '^{' <<<"$said")"
}

files_are_here() {
    local word
    for word; do
        [[ $word == *.@(cu|c|py|json|yml|ini|csv|zst) && ! -e $word ]] || continue
        [[ $word != @(kernels|playbooks|inventories)/* ]] || complain "there is no $word"
        return 1
    done
}

try_tunectl() {
    local own=() program=() inputs=() previous='' word
    for word; do
        if [[ $word == -- || ${#program[@]} != 0 ]]; then
            program+=("$word")
        elif [[ $word == kernels/*[*?]* ]]; then
            mapfile -t -O "${#own[@]}" own < <(compgen -G "$word" || echo "$word")
        elif [[ $word != --all ]]; then # compiling every config is check.bats's business
            own+=("$word")
            [[ $previous == @(-o|--output) ]] || inputs+=("$word")
        fi
        previous=$word
    done
    # Flags are read in order, so a last --help is reached only if all before it are good.
    tolerate 0 "${@:1:$#-${#program[@]}}" --help
    files_are_here "${inputs[@]}" || return 0
    case $1 in
    check) tolerate '0 3' "${own[@]}" ;; # 3 for --arch on a machine without CUDA
    jobs | replay) tolerate 0 "${own[@]}" ;;
    init) tolerate 0 "${own[@]}" --stdout ;;
    export) tolerate "$([[ $* == *--check* ]] && echo 5 || echo 4)" "${own[@]}" ;;
    best | report) tolerate 4 "${own[@]}" ;;
    run | play) tolerate '0 1' "${own[@]}" --dry-run --hosts localhost "${program[@]}" ;;
    esac
}

try_make() {
    local word
    for word; do
        [[ $word == @(-*|*=*) ]] || grep -qxF -- "$word" targets || complain "make has no target $word"
    done
}

try_commands() { # MARK; the lines are on stdin
    local line words
    # shellcheck disable=SC2162 # a backslash continues the line
    while read line; do
        mapfile -t words < <(sed -E 's/(^| )(#|\| |>).*//' <<<"$line" | xargs -r printf '%s\n')
        while [[ ${words[0]:-} == @(sudo|[A-Z]*=*) ]]; do words=("${words[@]:1}"); done
        case ${words[0]:-} in
        '') ;;
        tunectl | build/tunectl) try_tunectl "${words[@]:1}" </dev/null ;;
        make) try_make "${words[@]:1}" ;;
        *) [ "$1" = not-run ] || complain "cannot try \`$line\`; mark its block not-run" ;;
        esac
    done
}

# It is saved under its kernel's name, for the commands that follow it.
try_kernel() { # FILE ENDING
    local file
    file=$(sed -nE 's/.*void (\w+)\(.*/\1/p' "$1" | head -1).$2
    cp "$1" "$file"
    tolerate 0 check "$file"
}

try_spec_keys() {
    cp "$ROOT/tests/fixtures/docs/any.cu" any.cu
    head -c 8192 /dev/zero >blocks/weights_64.npy
    tolerate 4 best any.cu --spec "$1"
}

try_playbook() {
    cp "$1" playbooks/example.yml
    tolerate '0 1' play playbooks/example.yml --dry-run --hosts localhost
}

try_inventory() {
    { sed -nE '/^\[all:/d; s/^\[(\w+):vars\]/[\1]\nmember/p' "$1" && echo '[ungrouped]' && cat "$1"; } >example.ini
    tolerate 0 hosts all --list -i example.ini
}

try_block() { # FILE LANGUAGE MARK
    case "$2 $3" in
    'sh '*) try_commands "$3" <"$1" ;;
    'console '*) sed -n 's/^\$ //p' "$1" | try_commands "$3" ;;
    'text ' | ?*' not-run') ;;
    'cuda ') try_kernel "$1" cu ;;
    'c ') try_kernel "$1" c ;;
    'yaml ') if grep -q '^[ -]*tasks:' "$1"; then try_playbook "$1"; else try_spec_keys "$1"; fi ;;
    'yaml play') { cat "$1" && echo 'tasks: [{tune: ../gemm.cu}]'; } >play.yml && try_playbook play.yml ;;
    'yaml settings')
        install -D "$1" settings/tunectl/config.yml
        XDG_CONFIG_HOME=$PWD/settings tolerate 0 jobs
        ;;
    'ini ') try_inventory "$1" ;;
    'json ') jq empty "$1" || complain 'it is not JSON' ;;
    'csv ') cp "$1" example.csv && tolerate 0 replay example.csv ;;
    *) complain "nothing tries a block of '$2${3:+ $3}'; see tests/e2e/helpers/docs.bash" ;;
    esac
}

# Each of these two prints what is wrong with a page, and nothing else.
try_examples() { # PAGE
    local line language mark target PLACE
    while read -r line language mark; do
        PLACE=${1#"$ROOT"/}:$line
        try_block "blocks/$line" "$language" "$mark" </dev/null
    done < <(awk '/^ *```/ {
            if (file) { close(file); print start; file = "" }
            else { file = "blocks/" NR; sub(/^ *```/, ""); start = NR " " $0; printf "" >file }
            next
        }
        file { print >file }' "$1")
    PLACE=${1#"$ROOT"/}
    for target in $(prose_of "$1" | grep -oP '`make \K[a-z][a-z-]*(?=[ `])' | sort -u); do
        try_make "$target"
    done
}

try_links() { # PAGE
    local link file PLACE=${1#"$ROOT"/}
    for link in $(prose_of "$1" | sed 's/`[^`]*`//g' | grep -oP '\]\(\K(?!https?:)[^) ]+' | sort -u); do
        file=${link%%#*}
        file=${1%/*}/${file:-${1##*/}}
        if [ ! -e "$file" ]; then
            complain "the link $link leads to no file"
        elif [[ $link == *#* ]] && ! anchors_of "$file" | grep -qxF -- "${link#*#}"; then
            complain "the link $link leads to no heading"
        fi
    done
}

prose_of() { sed '/^ *```/,/^ *```/d' "$1"; }

anchors_of() { prose_of "$1" | sed -nE 's/^#+ +(.*)/\L\1/p' | sed 's/[^a-z0-9 _-]//g; s/ /-/g'; }
