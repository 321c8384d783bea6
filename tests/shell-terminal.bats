# The shell under a real terminal.
# covers: shell
# shellcheck disable=SC2016 # cgdbg's shell expands these
load lib/rig

setup_file() {
    local root=$BATS_FILE_TMPDIR/root
    mkdir -p "$root/srv/my data" "$root/odd/"$'a\e[7mb'
    echo 'quarterly figures' >"$root/srv/my data/it's (new).txt"
    touch "$root/srv/"{pair-one,pair-two} "$root/odd/another"
    mkdir "$root/many"
    (cd "$root/many" && touch {1000..2999})
    runc_start API --files "$root" -- comm api + fork 1 comm child
}

start_shell() {
    term_start "$@" "$CGDBG" "$API" shell
    term_wait "^$API:/> *$"
}

last_line_is() {
    [[ $(term_screen | grep . | tail -1 | sed 's/ *$//') == "$1" ]]
}

# await_line TEXT: the cursor's line becomes a prompt with this after the container's name.
await_line() {
    wait_until last_line_is "$API:$1" || fail "$(term_screen)"
}

# assert_completes TYPED RESULT
assert_completes() {
    term_keys C-u
    term_type "$1"
    term_keys Tab
    await_line "/> $2"
}

@test "a banner says what this is, the prompt follows cd, and Ctrl-D leaves with the last status" {
    start_shell
    term_wait "^$API: runc, running, host PID $(container_pid "$API")"
    term_enter 'cd /srv; ls'
    term_wait '^my data  pair-one  pair-two$'
    await_line '/srv>'
    term_enter "echo 'one"
    term_enter "two' | wc -l; false"
    term_wait '^2$'
    term_enter 'echo $(oops)'
    term_wait 'this shell has no'
    await_line '/srv>'
    term_keys C-d
    term_wait_exit 2
}

@test "Tab completes paths with spaces and quotes" {
    start_shell
    assert_completes 'cat /sr' 'cat /srv/'
    term_type m
    term_keys Tab Tab
    await_line "/> cat /srv/my\\ data/it\\'s\\ \\(new\\).txt"
    term_keys Enter
    term_wait '^quarterly figures$'
    await_line '/>'
    assert_completes 'cat "/srv/my data/i' "cat \"/srv/my data/it's (new).txt\""
    assert_completes 'cd /srv/' 'cd /srv/my\ data/'
    assert_completes 'ls /srv/p' 'ls /srv/pair-'
    term_keys Tab Tab
    term_wait '^pair-one +pair-two'
}

@test "Tab completes applets, flags, filters, PIDs and targets" {
    start_shell
    assert_completes perfs perfstat
    assert_completes 'ls --rec' 'ls --recursive'
    assert_completes 'ps | colu' 'ps | column'
    assert_completes 'watch -n 1 cat /proc/1/com' 'watch -n 1 cat /proc/1/comm'
    assert_completes "target ${API%?}" "target $API"
    assert_completes 'kill ' kill
    term_keys Tab Tab
    term_wait '^1 +[0-9]+ *$'
}

@test "Tab asks before it lists many names, and shows them a screen at a time" {
    start_shell
    term_type 'ls /many/'
    term_keys Tab Tab
    term_wait '^Display all 2000 possibilities'
    term_keys n
    await_line '/> ls /many/'
    term_keys Tab y
    term_wait '^--More--'
    term_keys q
    await_line '/> ls /many/'
    run term_screen
    assert_line --regexp '^1000 '
    refute_output --partial 2999
    term_keys Tab
    wait_until last_line_is 'Display all 2000 possibilities? (y or n)'
    term_keys C-c
    await_line '/>'
}

@test "control characters reach neither the completions nor the prompt" {
    start_shell
    assert_completes 'cd /odd/' "cd /odd/a\$'\\x1b'\\[7mb/"
    term_keys Enter
    await_line '/odd/a\x1b[7mb>'
    term_type 'ls ../a'
    term_keys Tab Tab Tab
    term_wait '^a\\x1b\[7mb/ +another'
}

@test "history is kept on the host for the owner alone; Ctrl-R and .inputrc work" {
    printf '%s\n' '$if cgdbg' '"\C-xp": "echo from inputrc\n"' '$endif' >"$BATS_TEST_TMPDIR/.inputrc"
    start_shell
    term_enter 'echo remembered'
    term_enter ' echo private'
    term_enter exit
    term_wait_exit 0
    assert_equal "$(stat -c %a "$BATS_TEST_TMPDIR/.cgdbg_history")" 600

    start_shell
    term_keys C-r
    term_enter memb
    term_wait '^remembered$'
    await_line '/>'
    term_keys C-x p
    term_wait '^from inputrc$'
    term_enter history
    term_wait '^ +1  echo remembered$'
    run term_screen
    refute_output --partial private
}

@test "in a pod whose files will be lost, history is not written" {
    start_shell CGDBG_EPHEMERAL=1
    term_enter 'echo forgotten'
    term_wait '^forgotten$'
    term_enter exit
    term_wait_exit 0
    [[ ! -e $BATS_TEST_TMPDIR/.cgdbg_history ]]
}

@test "Ctrl-C ends the command or the line, not the shell" {
    start_shell
    local line
    for line in 'tail -f /srv/my*/it* | cat; echo not$?reached' '!echo quarterly; sleep 100' \
        'watch -n 0.1 cat /srv/my*/it*'; do
        term_enter clear
        wait_until bash -c '! "$@" | grep -q ^quarterly' - tmux -S "$RIG_TERMINAL" capture-pane -p
        term_tmux clear-history
        term_enter "$line"
        term_wait '^quarterly'
        term_keys C-c
        await_line '/>'
        term_enter 'echo status $?'
        term_wait '^status 130$'
        run term_screen
        refute_output --regexp 'not[0-9]+reached'
    done
    term_type 'echo abandoned'
    await_line '/> echo abandoned'
    term_keys C-c
    await_line '/>'
    term_keys C-r
    term_wait reverse-i-search
    term_keys C-c
    await_line '/>'
    term_enter 'exit 5'
    term_wait_exit 5
}

@test "a pager and a host shell get the terminal, and give it back" {
    start_shell SHELL=/bin/sh PS1=host-prompt
    term_enter 'ps | less'
    term_wait '\(END\)'
    term_type q
    await_line '/>'
    term_enter '!'
    term_wait '^host-prompt'
    term_enter 'stty -echo; kill -KILL $$'
    await_line '/>'
    term_enter 'echo back'
    term_wait '^back$'
}

# kubectl, too, sets the size only after the shell has started.
@test "a change of the terminal's size between prompts is noticed" {
    local to_column_80
    printf -v to_column_80 '%0*d' $((80 - ${#API} - 4)) 0
    start_shell sh -c 'stty cols 80 && exec "$@"' -
    term_enter '!stty cols 120 </dev/tty && echo wi""der'
    term_wait '^wider'
    await_line '/>'
    term_type "$to_column_80"
    await_line "/> $to_column_80"
    term_type more
    await_line "/> ${to_column_80}more"
}
