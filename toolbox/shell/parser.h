/* From text to pipelines. Nothing of a text runs unless all of it parses. */
#pragma once

#include "shell/lexer.h"

enum {
    PIPELINE_STAGES_MAX = 64
};

struct redirect {
    int fd;
    enum redirect_mode mode;
    struct word file;
};

enum stage_kind {
    STAGE_COMMAND,
    STAGE_HOST_LINE,   /* its one word is the line */
    STAGE_ASSIGNMENTS, /* each word is NAME=VALUE */
};

struct stage {
    enum stage_kind kind;
    struct {
        VEC_OF(struct word);
    } words;
    struct {
        VEC_OF(struct redirect);
    } redirects;
};

enum run_condition {
    RUN_ALWAYS,
    RUN_AFTER_SUCCESS,
    RUN_AFTER_FAILURE,
};

struct pipeline {
    VEC_OF(struct stage);
    enum run_condition condition;
};

struct script {
    VEC_OF(struct pipeline);
};

/* May fail with SYNTAX_UNFINISHED. Free the script afterwards, also after a failure. */
int shell_parse(const char *text, struct script *script, struct error *err);
void script_free(struct script *script);
