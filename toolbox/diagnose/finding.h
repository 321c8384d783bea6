/* One thing that is wrong, as `check` and `why` report it. */
#pragma once

#include "base/figure.h"
#include "base/vec.h"

/* Worst first. */
enum severity {
    SEVERITY_CRITICAL,
    SEVERITY_WARNING,
    SEVERITY_INFO,
};

struct rule;

/* Owns its strings, except `code`. */
struct finding {
    const struct rule *rule;
    const char *code;
    size_t rank; /* its rule's place in the order */
    enum severity severity;
    struct figure pid;           /* the process that it is about, if it is about one */
    const struct finding *cause; /* an earlier finding that explains it, or NULL */
    char *summary;               /* one plain sentence */
    char *evidence;              /* the figures, and the file that they came from */
    char *advice;                /* what to change, or NULL */
    char *next;                  /* the command to run next */
    char *limited_by;            /* the path of a cgroup that the summary names briefly, or NULL */
    struct string_list quotes;   /* lines of its log, or of a check's output */

    /* These come from the recording, and only for a warning that has no cause. */
    struct figure began_usec, began_ago_usec; /* since the epoch; before the end of the window */
    bool may_be_older;                        /* nothing was recorded just before */
    /* Each is a time and what happened: around its beginning, or else in the last hour. */
    struct string_list changes;
};

struct finding_list {
    VEC_OF(struct finding);
};

/* "critical", "warning" or "info" */
const char *severity_name(enum severity severity);
/* The finding itself if nothing explains it. */
const struct finding *finding_root_cause(const struct finding *finding);
/* "2026-01-31T03:12:05Z, 14m05s earlier", or NULL if that is not known. The caller frees it. */
char *finding_describe_beginning(const struct finding *finding);
void finding_list_free(struct finding_list *findings);

/* "cgdbg NAME ARGUMENTS", with the name quoted if a shell would misread it. The caller frees it. */
char *next_command(const char *name, const char *arguments);
/* "ARGUMENTS WORD", with the word quoted in the same way. The caller frees it. */
char *with_quoted_word(const char *arguments, const char *word);
