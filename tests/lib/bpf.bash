# The BPF programs in the sources, those that a process has loaded, and those that this kernel can load.

# Prints "OBJECT PROGRAM SECTION" for each program in an OBJECT.bpf.c and in the headers that it
# includes. A SEC() that is not understood is printed as the program "?", which nothing loads.
bpf_programs_in_sources() {
    find "$REPO/applets" "$REPO/toolbox" -name '*.bpf.c' -print0 | xargs -0 awk -v include="$REPO/toolbox/" '
        function scan(file, object,    line, section, in_probe_macro, directory, word) {
            if (seen[object, file]++)
                return
            directory = file
            sub(/[^\/]*$/, "", directory)
            while ((getline line <file) > 0) {
                if (line ~ /^#define ON_KERNEL_FUNCTION/ || in_probe_macro) {
                    in_probe_macro = line ~ /\\$/
                } else if (line ~ /^#include "/) {
                    split(line, word, "\"")
                    scan(directory word[2], object)
                    scan(include word[2], object)
                } else if (line ~ /^ *ON_KERNEL_FUNCTION\(/) {
                    split(line, word, /[(), ]+/)
                    print object, word[3] "_fentry", "fentry/" word[2]
                    print object, word[3] "_kprobe", "kprobe/" word[2]
                } else if (line ~ /^SEC\("[^"]*"\)$/) {
                    split(line, word, "\"")
                    section = word[2]
                    getline line <file
                    sub(/BPF_[A-Z_]*\(/, "", line)
                    split(line, word, /[(), ]+/)
                    print object, word[2], section
                } else if (line ~ /SEC\(/ && line !~ /[A-Z_]SEC\(|SEC\("(\.|license")/) {
                    print object, "?", line
                }
            }
            close(file)
        }
        BEGIN {
            for (i = 1; i < ARGC; i++) {
                object = ARGV[i]
                gsub(/.*\/|\.bpf\.c$/, "", object)
                scan(ARGV[i], object)
            }
        }'
}

# bpf_programs_held OBJECT=PID...: prints "OBJECT PROGRAM" for each program that those processes hold.
bpf_programs_held() {
    local holder listing
    listing=$(bpftool prog show) || [[ -n $listing ]] || return
    for holder; do
        grep -sh '^prog_id:' "/proc/${holder#*=}"/fdinfo/* | sed "s/^prog_id:/${holder%=*}/"
    done | awk 'NR == FNR { if ($3 == "name") name[$1] = $4; next } { print $1, name[$2 ":"] }' \
        <(echo "$listing") -
}

# Some kernels have fentry, but refuse it to root with EPERM. The verifier refuses a faulty program
# with other errors. No guest's kernel forbids it.
fentry_is_forbidden() {
    local refusal="_fentry': BPF program load failed: (Operation not permitted|-EPERM)"
    [[ -z ${CGDBG_GUEST:-} && $(CGDBG_BPF_LOG=1 "$CGDBG" oomkill --duration 0.01 2>&1) =~ $refusal ]]
}

# bpf_probes_supported PROGRAMS_FILE: prints "OBJECT fentry" and "OBJECT kprobe" where this kernel
# has that kind of probe and every function that the object hooks. cgdbg loads all or none of them.
bpf_probes_supported() {
    local has_kprobe='' has_ftrace='' is_strict=''
    [[ ! -d /sys/bus/event_source/devices/kprobe ]] || has_kprobe=1
    ! grep -sqx 1 /proc/sys/kernel/ftrace_enabled || fentry_is_forbidden || has_ftrace=1
    # Another compiler may inline a function. The guests' kernels have them all from Linux 5.18, so
    # there a misspelled name is a failure.
    [[ -z ${CGDBG_GUEST:-} ]] || kernel_is_before 5.18 || is_strict=1
    # fentry needs ftrace's direct calls, which arm64 has from Linux 6.4.
    { sed -n 's|.* kprobe/||p' "$1" && echo register_ftrace_direct; } | grep -wFf - /proc/kallsyms |
        awk -v kprobe="$has_kprobe" -v ftrace="$has_ftrace" -v strict="$is_strict" '
            FILENAME == "-" { exists[$3]; next }
            sub(/^kprobe\//, "", $3) { lacks[$1] += !strict && !($3 in exists) }
            END {
                for (object in lacks) {
                    if (!lacks[object] && ftrace && "register_ftrace_direct" in exists)
                        print object, "fentry"
                    if (!lacks[object] && kprobe)
                        print object, "kprobe"
                }
            }' - "$1"
}

# bpf_compare PROGRAMS_FILE SUPPORTED_FILE HELD_FILE: prints a line for each program that this
# kernel can load and that was not loaded, and for each loaded one that is not in the sources.
bpf_compare() {
    # The kernel keeps 15 characters of a name.
    awk '{ key = $1 " " substr($2, 1, 15) }
        FILENAME == ARGV[1] { supported[$0]; next }
        FILENAME == ARGV[2] { held[key]; next }
        {
            if (in_sources[key]++)
                print "the first 15 characters of its name are not unique:", $0
            split($3, section, "/")
            if (!(key in held) && (section[1] !~ /^(fentry|kprobe)$/ || ($1 " " section[1]) in supported))
                print "never loaded:", $0
        }
        END { for (key in held) if (!(key in in_sources)) print "loaded, but not found in the sources:", key }' \
        "$2" "$3" "$1"
}
