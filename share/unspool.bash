# Bash completion for unspool. Commands and options are read from --help, so they are never stale.
# shellcheck shell=bash

_unspool_offer() {
    mapfile -t COMPREPLY < <(compgen "${@:2}" -- "$1")
}

# With no offer, bash completes the names of files.
_unspool() {
    local program=${1/#\~/$HOME} word=$2 previous=$3 command=${COMP_WORDS[1]} words at
    COMPREPLY=()
    if ((COMP_CWORD == 1)); then
        words=$("$program" --help 2>/dev/null | sed -n 's/^  \([a-z-]*\)   *[a-z].*/\1/p')
        _unspool_offer "$word" -W "$words --help --version"
        return
    fi
    for ((at = 2; at < COMP_CWORD; at++)); do
        [[ ${COMP_WORDS[at]} == -- ]] || continue
        if [[ $previous == -- && $word != */* ]]; then
            _unspool_offer "$word" -c
        fi
        return
    done

    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}
    case $previous in
    wasm) _unspool_offer "$word" -W "record instrument" ;;
    --arch) _unspool_offer "$word" -W "x86_64 x86 aarch64 arm64 arm" ;;
    --event | -e) _unspool_offer "$word" -W "cpu-clock page-faults context-switches cycles instructions cache-misses branch-misses" ;;
    --frames) _unspool_offer "$word" -W "mixed native language" ;;
    --sort) _unspool_offer "$word" -W "self total" ;;
    --state) _unspool_offer "$word" -W "running waiting" ;;
    --value) _unspool_offer "$word" -W "allocated in-use peak samples" ;;
    --pid | -p) _unspool_offer "$word" -W "$(cd /proc 2>/dev/null && compgen -G '[0-9]*')" ;;
    esac
    if [[ $word == -* ]]; then
        words=$("$program" "$command" --help 2>/dev/null |
            sed -n 's/^  \(-., \)\{0,1\}\(--[a-z-]*\).*/\2/p')
        _unspool_offer "$word" -W "$words"
    fi
}

complete -o default -F _unspool unspool
