#include "shell/view/tools.h"

#include "base/alloc.h"
#include "base/text.h"
#include "cli/counterparts.h"

static const char *const names_of_kind[TOOL_KINDS] = {
    [TOOL_READS] = "awk base64 basename bc bunzip2 bzcat bzip2 cmp cpio crc32 cut date diff "
                   "dirname egrep expand expr fgrep fold gunzip gzip hexdump lzcat md5sum nl od "
                   "paste printf realpath rev sed seq sha1sum sha256sum sha3sum sha512sum shuf "
                   "sleep sort strings tac tar test tr uniq unxz unzip xxd xz xzcat zcat",
    [TOOL_WRITES] = "chgrp chmod chown dos2unix ln mkdir mv patch rm rmdir touch truncate",
    [TOOL_DRAWS] = "less vi",
    [TOOL_FOR_SCRIPTS] = "[ ash busybox cat clear cp dd du echo ed env false find getopt grep head "
                         "hostname ls mktemp pwd readlink sh stat stty tail tee time timeout true "
                         "uname usleep watch wc which xargs yes",
};

static void add_words(const char *text, struct string_list *words)
{
    AUTO_FREE char *copy = xstrdup(text);
    for (char *cursor = copy, *word; (word = text_next_word(&cursor));)
        string_list_add(words, word);
}

enum tool_kind tool_kind_of(const char *name)
{
    enum tool_kind kind = 0;
    while (kind < TOOL_KINDS && !text_list_has(names_of_kind[kind], " ", name))
        kind++;
    return kind;
}

void tools_list(enum tool_kind kind, struct string_list *names)
{
    add_words(names_of_kind[kind], names);
}

/*
 * Functions, since Debian's ash prefers its own tools to those in PATH. They only explain. Whoever
 * goes round them, as `xargs ps` does, finds /proc closed and the system calls refused.
 */
static const char profile_start[] =
    "_outside() {\n"
    "    echo \"sh: $1: only the container's files are here; leave sh and run:\" \\\n"
    "        \"cgdbg $CGDBG_TARGET $2\" >&2\n"
    "    return 127\n"
    "}\n"
    "env() { if [ $# = 0 ]; then _outside env env; else command env \"$@\"; fi; }\n"
    "kill() {\n"
    "    local word own=\" $! $$ $(jobs -p) \" IFS=' \n'\n"
    "    for word; do\n"
    "        case $word in -l) break ;; *[!0-9]*) continue ;; esac\n"
    "        case $own in *[!0-9]$word[!0-9]*) ;; *) _outside kill \"kill $*\"; return ;; esac\n"
    "    done\n"
    "    command kill \"$@\"\n"
    "}\n"
    "more() { less \"$@\"; }\n"
    "halt() { echo 'sh: neither the container nor the host can be stopped from here' >&2; "
    "return 127; }\n"
    "poweroff() { halt; }\n"
    "reboot() { halt; }\n";

static void add_pointer(struct buffer *profile, const char *tool, const char *applet)
{
    buffer_printf(profile, "%s() { _outside %s '%s'; }\n", tool, tool, applet);
}

void tools_write_profile(const struct applet_set *applets, struct buffer *profile)
{
    buffer_add_text(profile, profile_start);
    for (const struct counterpart *each = counterparts; each->tools; each++) {
        AUTO(string_list_free) struct string_list tools = {0};
        add_words(each->tools, &tools);
        VEC_FOREACH (tool, &tools)
            if (tool_kind_of(*tool) == NOT_A_TOOL && tool_kind_of(each->command) == NOT_A_TOOL)
                add_pointer(profile, *tool, each->command);
    }
    for (size_t i = 0; i < applets->count; i++) {
        const char *name = applets->items[i]->name;
        if (tool_kind_of(name) == NOT_A_TOOL && !text_list_has("exec kill", " ", name) &&
            !strchr(name, '-'))
            add_pointer(profile, name, name);
    }
}
