/* find's command line: its starting points, and its expression as a tree. */
#pragma once

#include <sys/stat.h>

#include "base/error.h"
#include "base/vec.h"

enum {
    FIND_NESTING_MAX = 100,
    FIND_WORDS_MAX = 10000,
};

enum find_kind {
    FIND_AND,
    FIND_OR,
    FIND_NOT,
    FIND_TRUE,
    FIND_FALSE,
    FIND_NAME,
    FIND_PATH,
    FIND_LINK_TEXT,
    FIND_TYPE,
    FIND_SIZE,
    FIND_AGE,
    FIND_NEWER,
    FIND_SAME_FILE,
    FIND_EMPTY,
    FIND_USER,
    FIND_GROUP,
    FIND_UID,
    FIND_GID,
    FIND_INODE,
    FIND_LINKS,
    FIND_PERMISSIONS,
    FIND_PRUNE,
    FIND_QUIT,
    FIND_PRINT,
    FIND_PRINT0,
    FIND_PRINTF,
    FIND_LS,
    FIND_MAX_DEPTH,
    FIND_MIN_DEPTH,
    FIND_ONE_FILESYSTEM,
};

struct find_node {
    enum find_kind kind;
    size_t left, right; /* of an operator; FIND_NOT has only the left */
    const char *word;   /* as typed: "-mmin" */
    const char *argument;
    char sign; /* before a number: '+', '-', '/' or NUL */
    uint64_t number;
    uint64_t unit;         /* bytes for a size, seconds for an age */
    struct stat reference; /* for FIND_NEWER and FIND_SAME_FILE; the caller looks it up */
};

/* Borrows the words. */
struct find_expression {
    VEC_OF(struct find_node);
    size_t root;
    struct string_list paths;
    bool follows_operands, follows_links, one_filesystem;
    bool has_output; /* otherwise whatever it accepts is printed */
    uint64_t min_depth, max_depth;
};

/* The words end with NULL. Free the expression afterwards, also after a failure. */
int find_expression_parse(const char *const *words, struct find_expression *expression,
                          struct error *err);
void find_expression_free(struct find_expression *expression);
