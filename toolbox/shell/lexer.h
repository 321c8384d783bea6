/* From the text of a command line to words and operators. docs/shell.md gives the syntax. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/vec.h"

#define SHELL_TEXT_MAX (1 * MIB)

/* The failure of text that more lines could complete, such as an open quote. */
enum {
    SYNTAX_UNFINISHED = -EAGAIN
};

struct word_part {
    struct buffer text; /* for a variable, its name */
    bool is_variable;
    bool is_quoted;
};

/* Neighbouring characters that are quoted alike share a part. */
struct word {
    VEC_OF(struct word_part);
};

void word_free(struct word *word);
/* Its text if it has no quotes and no variables, or NULL. */
const char *word_plain_text(const struct word *word);
/* How much of the text is a variable's name. */
size_t variable_name_length(const char *text);

enum token_kind {
    TOKEN_WORD,
    TOKEN_HOST_LINE, /* what follows a "!", as the word's one part */
    TOKEN_REDIRECT,
    TOKEN_PIPE,
    TOKEN_AND,
    TOKEN_OR,
    TOKEN_SEMICOLON,
    TOKEN_NEWLINE,
};

enum redirect_mode {
    REDIRECT_READ,
    REDIRECT_CREATE,
    REDIRECT_OVERWRITE,
    REDIRECT_APPEND,
    REDIRECT_TO_STDOUT,
    REDIRECT_TO_STDERR,
};

static inline bool redirect_names_file(enum redirect_mode mode)
{
    return mode != REDIRECT_TO_STDOUT && mode != REDIRECT_TO_STDERR;
}

struct token {
    enum token_kind kind;
    struct word word;
    /* For a redirection. "&>" is two tokens: this for stdout, and 2>&1 after the file's name. */
    enum redirect_mode mode;
    int fd;
};

struct token_list {
    VEC_OF(struct token);
};

/* Free the tokens afterwards, also after a failure. */
int shell_lex(const char *text, struct token_list *tokens, struct error *err);
void token_list_free(struct token_list *tokens);

/* Records that the shell lacks some syntax, and points to "!". */
int syntax_fail_unsupported(struct error *err, const char *what);

/*
 * Adds text in a form that the lexer reads back as it is, and that is safe on a terminal. `quote`
 * is the quotation mark that is open at that point, or NUL.
 */
void shell_quote(struct buffer *out, const char *text, size_t length, char quote);
