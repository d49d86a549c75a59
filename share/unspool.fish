# Fish completion for unspool. Commands and options are read from --help, so they are never stale.

function __unspool_offers
    set -l words (commandline --tokenize --cut-at-cursor --current-process)
    set -l word (commandline --current-token --cut-at-cursor)
    if test (count $words) -eq 1
        $words[1] --help 2>/dev/null | string replace --filter --regex '^  ([a-z-]+)  +([a-z].*)' '$1\t$2'
        return
    end
    # What follows -- is the command to be profiled.
    if set -l separator (contains --index -- -- $words)
        set -e words[1..$separator]
        complete --do-complete=(string join -- ' ' (string escape -- $words) "$word")
        return
    end
    switch $words[-1]
        case wasm
            printf '%s\n' record instrument
        case --arch
            printf '%s\n' x86_64 x86 aarch64 arm64 arm
        case --event
            printf '%s\n' cpu-clock page-faults context-switches cycles instructions cache-misses branch-misses
        case --frames
            printf '%s\n' mixed native language
        case --sort
            printf '%s\n' self total
        case --state
            printf '%s\n' running waiting
        case --value
            printf '%s\n' allocated in-use peak samples
        case --pid -p
            __fish_complete_pids
        case '*'
            if string match --quiet -- '-*' "$word"
                $words[1] $words[2] --help 2>/dev/null |
                    string replace --filter --regex '^  (?:-., )?(--[a-z-]+).*' '$1'
            else
                __fish_complete_path "$word"
            end
    end
end

complete --command unspool --no-files --arguments '(__unspool_offers)'
