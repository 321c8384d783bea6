#include "base/http.h"

#include <string.h>
#include <strings.h>

enum {
    INTERIM_REPLIES_MAX = 32,
    /* What on_headers_complete returns to http-parser. */
    BODY_FOLLOWS = 0,
    NO_BODY_FOLLOWS = 1,
};

static int add_header_piece(struct http_reply *reply, bool is_name, const char *bytes,
                            size_t length)
{
    /* Trailers come after the body, and are not kept. */
    if (reply->has_head)
        return 0;
    if (reply->is_in_name != is_name)
        buffer_add_char(&reply->headers, '\0');
    reply->is_in_name = is_name;
    buffer_add(&reply->headers, bytes, length);
    return memchr(bytes, '\0', length) ? -1 : 0;
}

static int on_name(http_parser *parser, const char *bytes, size_t length)
{
    return add_header_piece(parser->data, true, bytes, length);
}

static int on_value(http_parser *parser, const char *bytes, size_t length)
{
    return add_header_piece(parser->data, false, bytes, length);
}

static int on_headers_complete(http_parser *parser)
{
    struct http_reply *reply = parser->data;
    int status = parser->status_code;
    if (status < 100 ||
        (http_status_is_interim(status) && ++reply->interim_count > INTERIM_REPLIES_MAX))
        return -1;
    reply->status = status;
    reply->has_head = true;
    if (reply->on_head)
        reply->on_head(reply->context, reply);
    bool is_empty = reply->is_for_head || status < 200 || status == HTTP_STATUS_NO_CONTENT ||
                    status == HTTP_STATUS_NOT_MODIFIED;
    return is_empty ? NO_BODY_FOLLOWS : BODY_FOLLOWS;
}

static int on_body(http_parser *parser, const char *bytes, size_t length)
{
    struct http_reply *reply = parser->data;
    if (reply->on_body)
        reply->on_body(reply->context, bytes, length);
    return 0;
}

static int on_message_complete(http_parser *parser)
{
    struct http_reply *reply = parser->data;
    reply->is_complete = !http_status_is_interim(reply->status);
    /* This keeps the parser from going on to whatever follows. */
    http_parser_pause(parser, 1);
    return 0;
}

static const http_parser_settings settings = {
    .on_header_field = on_name,
    .on_header_value = on_value,
    .on_headers_complete = on_headers_complete,
    .on_body = on_body,
    .on_message_complete = on_message_complete,
};

static void begin(struct http_reply *reply)
{
    http_parser_init(&reply->parser, HTTP_RESPONSE);
    reply->parser.data = reply;
    /* A server that breaks the rules is what the user may be looking for. */
    reply->parser.lenient_http_headers = 1;
    reply->has_head = reply->is_in_name = false;
    buffer_set_length(&reply->head, 0);
    buffer_set_length(&reply->headers, 0);
}

int http_reply_add(struct http_reply *reply, const char *bytes, size_t length)
{
    for (const char *end = bytes + length; bytes < end && !reply->is_complete;) {
        if (!reply->parser.data || HTTP_PARSER_ERRNO(&reply->parser) == HPE_PAUSED)
            begin(reply);
        /* The head goes in line by line, since the parser does not say where it ended. */
        const char *newline = reply->has_head ? NULL : memchr(bytes, '\n', end - bytes);
        size_t piece = (newline ? newline + 1 : end) - bytes;
        if (!reply->has_head)
            buffer_add(&reply->head, bytes, piece);
        http_parser_execute(&reply->parser, &settings, bytes, piece);
        enum http_errno problem = HTTP_PARSER_ERRNO(&reply->parser);
        if (problem != HPE_OK && problem != HPE_PAUSED)
            return -EBADMSG;
        bytes += piece;
    }
    return 0;
}

int http_reply_end(struct http_reply *reply)
{
    if (reply->has_head && !reply->is_complete)
        http_parser_execute(&reply->parser, &settings, "", 0);
    return reply->is_complete ? 0 : -EBADMSG;
}

const char *http_reply_problem(const struct http_reply *reply)
{
    enum http_errno problem = HTTP_PARSER_ERRNO(&reply->parser);
    if (problem == HPE_CB_headers_complete)
        return reply->interim_count > INTERIM_REPLIES_MAX
                   ? "too many interim replies"
                   : http_errno_description(HPE_INVALID_STATUS);
    return http_errno_description(problem == HPE_CB_header_value ? HPE_INVALID_HEADER_TOKEN
                                                                 : problem);
}

const char *http_reply_header(const struct http_reply *reply, const char *name)
{
    const char *at = reply->headers.data;
    const char *end = at ? at + reply->headers.length : NULL;
    while (at && at < end) {
        const char *found = at + 1;
        const char *value = found + strlen(found) + 1;
        if (value > end)
            break;
        if (strcasecmp(found, name) == 0)
            return value;
        at = value + strlen(value);
    }
    return NULL;
}

void http_reply_free(struct http_reply *reply)
{
    buffer_free(&reply->head);
    buffer_free(&reply->headers);
}
