#compdef tunectl
# tunectl answers from its own tables of commands and flags.

local -a lines
lines=("${(@f)$(${~words[1]} --complete "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null)}")

[[ $lines[1] == words ]] || compset -P 1 '--*='
case $lines[1] in
files) _files ;;
folders) _files -/ ;;
programs) _command_names -e ;;
words)
    lines=("${(@)${(@)lines[2,-1]//:/\\:}/$'\t'/:}")
    _describe tunectl lines
    ;;
*) return 1 ;;
esac
