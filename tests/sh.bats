# busybox on a container's files: the applet sh, and the tools of the shell. Its guards are in sh-guards.bats.
# covers: sh shell
# bats file_tags=long
# shellcheck disable=SC2016,SC2154 # busybox expands these; bats' `run` sets stderr
load lib/rig
load lib/view

setup_file() {
    export FILES=$BATS_FILE_TMPDIR/root
    view_files "$FILES"
    runc_start API --files "$FILES" --read-only --user 1000 -- comm api
}

setup() {
    cd "$BATS_TEST_TMPDIR" || return
}

@test "loops, substitution, awk, sed, diff and tar work on the container's files" {
    run_sh 'for f in /logs/*; do echo "$f $(wc -l <$f)"; done; cat /etc/shadow; hostname
        awk "{ print \$1 | \"sort\" }" /etc/app.conf; sed -n 2p /logs/b.log
        sed s/80/81/ /etc/app.conf >~/new; diff /etc/app.conf ~/new | tail -3 | xargs; exit 7'
    assert_failure 7
    assert_output "$(printf '%s\n' '/logs/a.log 500' '/logs/b.log 3' secret "$API" host port 2 '-port 80 +port 81 host db')"
    refute_stderr
    "$CGDBG" sh "$API" -c 'tar -czC / logs workload' | tar -xz
    diff -r logs "$FILES/logs"
    cmp workload "$WORKLOAD"
    run_sh 'grep -rs "^host d[b]$" /'
    assert_output '/etc/app.conf:host db'
    run_sh 'ls -A /; find / -xdev -name "*.log" | sort'
    assert_output "$(ls -A "$(container_rootfs "$API")")"$'\n/logs/a.log\n/logs/b.log'
}

@test "a script can come on stdin, and so can its data" {
    run_cgdbg "$API" sh <<<$'cd /logs\nwhile read -r n; do echo $((n * 2)); done <b.log\nps\nexit 3'
    assert_failure 3
    assert_output $'2\n4\n6'
    assert_stderr --partial "cgdbg $API ps"
    assert_same "$("$CGDBG" "$API" sh -c sha256sum <"$WORKLOAD")" "$(sha256sum <"$WORKLOAD")"
    run_command bash -c '"$@" | head -1; exit "${PIPESTATUS[0]}"' - "$CGDBG" "$API" sh -c yes
    assert_failure 141
    assert_output y
}

@test "a script with CRLF and a byte-order mark runs like a clean one, and a clean one keeps its CRs" {
    local script=$'\xef\xbb\xbfset -e\r\nfor n in 1 2; do\r\ngrep $n /logs/b.log\r\ndone\r\nfalse\r\necho no\r'
    run_sh "$script"
    assert_failure 1
    assert_output $'1\n2'
    run_cgdbg "$API" sh <<<"$script"
    assert_failure 1
    assert_output $'1\n2'
    run_cgdbg "$API" sh <<<$'xxd -p <<END\na\r\nEND'
    assert_output 610d0a
}

@test "tools that would describe the view point to an applet, and fail if they are reached anyway" {
    local pair
    for pair in 'ps=ps' 'top=top' 'netstat -tlp=ss' 'ifconfig=ip address' 'tcpdump=capture' 'free=free' 'df=df' 'mount=findmnt' 'env=env' \
        'nproc=nproc' 'uptime=info' 'dmesg=dmesg' 'kill 1=kill 1' 'kill -9 12=kill -9 12' 'why=why' \
        'id=id' 'pidof api=pgrep' 'curl x=curl' 'wget x=curl'; do
        run_sh "${pair%=*}; echo \$?"
        assert_output 127
        assert_stderr --partial "cgdbg $API ${pair#*=}"
    done
    local tool
    for tool in ps 'pidof api' 'netstat -t' ifconfig 'ip address' free df nproc dmesg 'ls /proc/' 'ls /sys/'; do
        run_sh "busybox $tool; true"
        assert_stderr --regexp 'not permitted|Bad system call'
        refute_output --regexp '(^|[[:space:]])[0-9]+([[:space:]]|$)'
    done
    run_sh 'busybox id -un; sleep 100 & kill $!; wait $!; echo $?; env A=b sh -c "echo \$A"'
    assert_output $'app\n143\nb'
}

@test "it works on a container that is paused and out of PIDs, and leaves no trace in it" {
    runc_start API --files "$FILES" --pids 8 -- fork 7
    state() {
        cat "/proc/$(container_pid "$API")/mountinfo"
        container_pids "$API"
        find "$(container_rootfs "$API")" "/proc/$(container_pid "$API")/root/dev" -printf '%p %T@\n'
    }
    local before
    before=$(state)
    rig_runc pause "$API"
    defer rig_runc resume "$API"
    run_sh 'grep -c line /logs/a.log; touch /new /tmp/new /dev/new /dev/shm/new; rm -f /logs/b.log'
    assert_output 500
    assert_equal "$(grep -c 'Read-only file system' <<<"$stderr")" 5
    assert_equal "$(state)" "$before"
}

@test "a stopped container's layers and volumes can be read, and not written" {
    docker_start API -v "$FILES/logs:/logs" -- append /note last-words
    rig_docker kill "$API"
    run_sh 'cat /note; echo; tail -1 /logs/a.log; touch /logs/new'
    assert_output $'last-words\nline 500'
    assert_stderr --partial 'Read-only file system'
    run_sh 'rm /note' --write
    assert_error 3 'leave out --write'
    run_cgdbg "$API" shell --write -c 'tac /logs/b.log | xxd -p; rm /note; echo $?'
    assert_output $'330a320a310a\n3'
}

@test "--write changes files as the container's user, also in a user namespace" {
    mkdir volume && chmod 777 volume
    runc_start API --files "$FILES" --user 1000:1001 --bind "$PWD/volume:/data" --bind "$PWD/volume:/kept:ro" -- idle
    run_sh 'echo new >/data/file; touch /kept/other; rm -f /etc/app.conf' --write
    assert_equal "$(stat -c '%u:%g %s' volume/*)" '1000:1001 4'
    assert_stderr --regexp 'other: Read-only file system.*app.conf.: Permission denied'

    runc_start API --files "$FILES" --userns -- idle
    run_sh 'stat -c %U /etc/shadow; echo new >/top; rm /logs/b.log' --write
    assert_output root
    assert_equal "$(stat -c %u "$(container_rootfs "$API")/top")" "$RIG_USERNS_BASE"
    assert [ ! -e "$(container_rootfs "$API")/logs/b.log" ]
}

@test "when the container stops, a reader is told and a writer is ended" {
    runc_start API -- idle
    spawn READER "$CGDBG" "$API" sh -c 'echo begun; sleep 100' &>reader
    spawn WRITER "$CGDBG" "$API" sh --write -c 'echo begun; sleep 100' &>writer
    wait_until grep -q begun reader
    wait_until grep -q begun writer
    container_kill "$API"
    wait_until grep -q 'has stopped; its files may be out of date' reader
    wait_until process_gone "$WRITER"
    grep -q 'has stopped, so its files cannot be written' writer
}

@test "the shell runs busybox's tools on the container's files, after its own applets" {
    run_cgdbg "$API" shell -c "sha256sum /workload; cd /logs; awk 'END { print NR }' *.log; sort -r b.log | head -1
        cat b.log | diff -q b.log b.log; sed -n 1p b.log > first; tr 1 x < first; cat /proc/1/comm; sort /proc/1/comm"
    assert_output "$(sha256sum <"$WORKLOAD" | sed 's|-|/workload|')"$'\n503\n3\nx\napi'
    assert_stderr --partial 'use `cat FILE | sort`'
    run_cgdbg "$API" shell <<<$'tac /logs/b.log\necho next line'
    assert_output $'3\n2\n1\nnext line'
}

@test "only shell --write changes files, and they are never the host's" {
    runc_start API --files "$FILES" -- idle
    local root
    root=$(container_rootfs "$API")
    echo host >marker
    run_cgdbg "$API" shell -c 'rm /logs/b.log'
    assert_error 1 'shell --write'
    run_cgdbg "$API" shell -c 'sed -i d /logs/b.log'
    assert_stderr --partial 'Read-only file system'
    run_cgdbg "$API" shell --write -c "cd /logs; rm b.*; truncate -s 5 a.log; touch new; rm $PWD/marker"
    assert_equal "$(cd "$root/logs" && stat -c '%n %s' -- *)" $'a.log 5\nnew 0'
    assert_equal "$(<marker)" host
    run_cgdbg shell --write -c true
    assert_error 2 'needs a container'

    local line
    for line in 'rm x' 'vim x' 'dd of=x' 'ls | xargs rm' 'ls | tee x' 'apt install x' 'for f in *; do rm $f; done'; do
        run_cgdbg "$API" shell -c "$line; false"
        assert_stderr --regexp '^cgdbg: [^!]*$'
    done
}

@test "without a static busybox, sh and the tools say what to install, and the rest works" {
    CGDBG_BUSYBOX=/absent run_sh true
    assert_error 4 'install the package busybox-static'
    CGDBG_BUSYBOX=/bin/bash run_sh true
    assert_error 4 'not a statically linked program'
    CGDBG_BUSYBOX=/absent run_cgdbg "$API" shell -c 'sort /logs/b.log; echo $?; cat /logs/b.log | sort -r | head -1'
    assert_output $'127\n3'
    assert_stderr --partial 'install the package busybox-static'
}

@test "where the host has no filters, as in the pod, busybox's take their place" {
    run_command env CGDBG_EPHEMERAL=1 PATH=/absent "$CGDBG" "$API" shell -c "cat /logs/b.log | sort -r | awk '{ print \$1 * 2 }'"
    assert_output $'6\n4\n2'
    term_start env PATH=/absent "$CGDBG" "$API" shell -c 'cat /logs/a.log | less'
    term_wait '^line 39$'
    term_keys G
    term_wait '^line 500$'
    term_keys q
    term_wait_exit 0
    term_start "$CGDBG" "$API" sh -c 'tac /logs/a.log|less'
    term_wait '^line 462$'
    term_keys q
    term_wait_exit 0
}

@test "on a terminal: Ctrl-C, a new size, less and vi" {
    runc_start API --files "$FILES" -- idle
    term_start "$CGDBG" "$API" sh --write
    term_wait "^$API:/ #"
    term_enter 'sh -c "echo sleep$((1 + 1)); exec sleep 100"'
    term_wait '^sleep2'
    term_keys C-c
    term_wait '\^C'
    term_resize 90 20
    term_enter 'echo status $?; until [ "$(stty size)" = "20 90" ]; do sleep 0.1; done; less /logs/a.log'
    term_wait '^line 19$'
    term_keys G
    term_wait '^line 500$'
    term_keys q
    term_wait "^$API:/ # *\$"
    term_enter 'vi /etc/app.conf; exit 5'
    term_wait '^host db'
    term_type dd
    term_enter :wq
    term_wait_exit 5
    assert_equal "$(<"$(container_rootfs "$API")/etc/app.conf")" 'host db'
    run term_screen
    refute_output --partial '\x1b'
}

@test "on a terminal, the shell completes a tool's path, pages it, and interrupts it" {
    term_start "$CGDBG" "$API" shell
    term_wait ':/>'
    term_type 'less /logs/a.'
    term_keys Tab Enter
    term_wait '^line 39$'
    term_keys q
    term_wait ':/> *$'
    term_enter "awk 'BEGIN { print 6 * 7; fflush(); while (1) system(\"sleep 1\") }'"
    term_wait '^42$'
    term_keys C-c
    term_enter 'exit 6'
    term_wait_exit 6
}

@test "exec -it is refused, with what to use instead" {
    run_cgdbg "$API" exec -it sh
    assert_error 125 "\`cgdbg $API sh\`"
    run_cgdbg exec -ti "$API" bash
    assert_error 125 'exec -m PROGRAM'
}
