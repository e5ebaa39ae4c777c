# tunectl answers from its own tables of commands and flags.

function __tunectl_complete
    set -l words (commandline --tokenize --current-process --cut-at-cursor)
    set -l word (commandline --current-token --cut-at-cursor)
    set -l program (string replace -r '^~' $HOME -- $words[1])
    type -q $program; or return
    set -l lines ($program --complete $words[2..] "$word" 2>/dev/null)

    set -l flag (string match -r -- '^--[^=]*=' "$word")
    set -l value (string replace -r -- '^--[^=]*=' '' "$word")
    switch "$lines[1]"
        case files
            string join \n -- "$flag"(complete --do-complete "__tunectl_any_file $value")
        case folders
            string join \n -- "$flag"(__fish_complete_directories "$value")
        case programs
            complete --do-complete "$word"
        case words
            string join \n -- $lines[2..]
    end
end

complete --command tunectl --no-files --arguments '(__tunectl_complete)'
