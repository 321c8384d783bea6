# shellcheck shell=bash
# Completion for cgdbg. The binary knows its applets, their options and the running containers.

_cgdbg() {
    local line=${COMP_LINE:0:COMP_POINT} words typed
    # COMP_WORDS is split at colons too, which would break up RUNTIME:NAME.
    read -ra words <<<"$line"
    [[ $line != *[[:space:]] ]] || words+=('')
    typed=${words[-1]}
    mapfile -t COMPREPLY < <("${words[0]}" --complete "${words[@]:1}" 2>/dev/null)
    [[ $typed != *:* || $COMP_WORDBREAKS != *:* ]] || COMPREPLY=("${COMPREPLY[@]#"${typed%:*}:"}")
}

complete -o default -F _cgdbg cgdbg
