#include "trace/probes/syscalls/selection.h"

#include <regex.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "kernel/syscall_names.h"
#include "trace/probes/syscalls/signatures.h"

/* strace takes its oldest classes without the % too. */
static const struct {
    const char *names;
    unsigned classes;
} class_names[] = {
    {"%file file", CLASS_FILE},
    {"%desc desc", CLASS_DESC},
    {"%network %net network", CLASS_NET},
    {"%process process", CLASS_PROCESS},
    {"%signal signal", CLASS_SIGNAL},
    {"%memory memory", CLASS_MEMORY},
    {"%ipc ipc", CLASS_IPC},
    {"%creds", CLASS_CREDS},
    {"%clock", CLASS_CLOCK},
    {"%pure", CLASS_PURE},
    {"%stat", CLASS_STAT},
    {"%lstat", CLASS_LSTAT},
    {"%fstat", CLASS_FSTAT},
    {"%%stat", CLASS_STAT | CLASS_LSTAT | CLASS_FSTAT},
    {"%statfs", CLASS_STATFS},
    {"%fstatfs", CLASS_FSTATFS},
    {"%%statfs", CLASS_STATFS | CLASS_FSTATFS | CLASS_USTAT},
};

static unsigned classes_named(const char *item)
{
    for (size_t i = 0; i < ARRAY_LENGTH(class_names); i++)
        if (text_list_has(class_names[i].names, " ", item))
            return class_names[i].classes;
    return 0;
}

/* Returns how many calls it matches. */
static int add_item(const char *item, struct syscall_selection *selection, struct error *err)
{
    bool is_pattern = item[0] == '/', is_all = text_equal(item, "all");
    regex_t pattern;
    if (is_pattern && regcomp(&pattern, item + 1, REG_EXTENDED | REG_NOSUB) != 0)
        return error_set(err, STATUS_USAGE, "'%s' is not a regular expression", item + 1);
    unsigned classes = classes_named(item);
    uint64_t given_number;
    if (parse_u64(item, &given_number) < 0)
        given_number = SYSCALL_NUMBERS;
    int matches = 0;
    for (unsigned number = 0; number < SYSCALL_NUMBERS; number++) {
        const char *name = syscall_name(number);
        const struct syscall_signature *signature = syscall_signature_of(number, ABI_NATIVE);
        if (is_all || number == given_number || text_equal(name, item) ||
            (signature && (signature->classes & classes)) ||
            (is_pattern && name && regexec(&pattern, name, 0, NULL, 0) == 0)) {
            selection->has[number] = true;
            matches++;
        }
    }
    if (is_pattern)
        regfree(&pattern);
    selection->has_others |= is_all;
    /* On arm64, %stat and %lstat are empty. */
    return matches + (classes || text_equal(item, "none"));
}

int syscall_selection_parse(const char *text, struct syscall_selection *selection,
                            struct error *err)
{
    const char *list = text_after(text, "trace=") ?: text_after(text, "t=") ?: text;
    if (list == text && text[strspn(text, "abcdefghijklmnopqrstuvwxyz-")] == '=')
        return error_set(err, STATUS_USAGE, "-e supports only trace=, not '%s'", text);
    bool is_negated = false;
    for (; *list == '!'; list++)
        is_negated = !is_negated;
    *selection = (struct syscall_selection){0};
    AUTO_FREE char *copy = xstrdup(list);
    char *cursor = copy;
    for (const char *item; (item = strsep(&cursor, ","));) {
        bool is_optional = *item == '?';
        int matches = add_item(item + is_optional, selection, err);
        if (matches < 0)
            return matches;
        if (matches == 0 && !is_optional)
            return error_set(err, STATUS_USAGE, "'%s' matches no system call or class of calls",
                             item);
    }
    for (size_t number = 0; number < SYSCALL_NUMBERS; number++)
        selection->has[number] ^= is_negated;
    selection->has_others ^= is_negated;
    return 0;
}
