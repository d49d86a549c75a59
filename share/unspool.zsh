#compdef unspool
# Zsh completion for unspool. Commands and options are read from --help, so they are never stale.

local program=${~words[1]}
local -a offers

if (( CURRENT == 2 )); then
    offers=(${(f)"$($program --help 2>/dev/null | sed -n 's/^  \([a-z-]*\)   *\([a-z].*\)/\1:\2/p')"})
    _describe command offers
    return
fi

# What follows -- is the command to be profiled.
local separator=${words[(i)--]}
if (( separator < CURRENT )); then
    shift $separator words
    (( CURRENT -= separator ))
    _normal
    return
fi

case $words[CURRENT-1] in
wasm) compadd record instrument ;;
--arch) compadd x86_64 x86 aarch64 arm64 arm ;;
--event) compadd cpu-clock page-faults context-switches cycles instructions cache-misses branch-misses ;;
--frames) compadd mixed native language ;;
--sort) compadd self total ;;
--state) compadd running waiting ;;
--value) compadd allocated in-use peak samples ;;
--pid | -p) _pids ;;
*)
    if [[ $words[CURRENT] == -* ]]; then
        offers=(${(f)"$($program $words[2] --help 2>/dev/null |
            sed -n 's/^  \(-., \)\{0,1\}\(--[a-z-]*\).*/\2/p')"})
        compadd -a offers
    else
        _files
    fi
    ;;
esac
