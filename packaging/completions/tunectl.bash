# tunectl answers from its own tables of commands and flags.
# shellcheck shell=bash

_tunectl() {
    local words=() lines=() rest=${COMP_LINE:0:COMP_POINT} word i
    # Bash also breaks words at = : and @, so join those that no blank parts.
    for ((i = 0; i <= COMP_CWORD; i++)); do
        [[ $i != 0 && $rest != [[:space:]]* ]] || words+=('')
        rest=${rest#"${rest%%[![:space:]]*}"}
        word=${rest:0:${#COMP_WORDS[i]}}
        words[-1]+=$word
        rest=${rest:${#word}}
    done
    mapfile -t lines < <("${1/#\~/$HOME}" --complete "${words[@]:1}" 2>/dev/null)

    COMPREPLY=()
    case ${lines[0]:-} in
    files) compopt -o default ;;
    folders) compopt -o dirnames ;;
    programs) compopt -o default && mapfile -t COMPREPLY < <(compgen -c -- "$2") ;;
    words)
        for word in "${lines[@]:1}"; do
            word=${word%%$'\t'*}
            COMPREPLY+=("${word:${#words[-1]}-${#2}}")
        done
        ;;
    esac
}

complete -F _tunectl tunectl
