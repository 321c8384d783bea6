/* One HTTP/1.x reply, read through http-parser from bytes that may come in any pieces. */
#pragma once

#include <http_parser.h>

#include "base/buffer.h"

/* Set the first group of members and zero the rest. */
struct http_reply {
    bool is_for_head; /* the request was HEAD, so no body follows whatever the headers say */
    /* Also called for each interim reply, such as 100 Continue. Either may be NULL. */
    void (*on_head)(void *context, const struct http_reply *reply);
    void (*on_body)(void *context, const char *bytes, size_t length);
    void *context;

    int status;
    struct buffer head; /* the status line and the headers, as they came */
    bool has_head, is_complete;

    /* The rest belongs to http.c. */
    http_parser parser;
    struct buffer headers; /* a NUL before each name and each value */
    bool is_in_name;
    unsigned interim_count;
};

/* These return 0 or -EBADMSG. Bytes after a complete reply are ignored. */
int http_reply_add(struct http_reply *reply, const char *bytes, size_t length);
/* The connection has closed, which completes only a reply that states no length. */
int http_reply_end(struct http_reply *reply);
/* After -EBADMSG: what was wrong. */
const char *http_reply_problem(const struct http_reply *reply);

/* The value of the first header with that name, in any case; or NULL. */
const char *http_reply_header(const struct http_reply *reply, const char *name);
void http_reply_free(struct http_reply *reply);

static inline bool http_status_is_interim(int status)
{
    return status / 100 == 1 && status != HTTP_STATUS_SWITCHING_PROTOCOLS;
}
