#include "applets/net/curl/url.h"

#include <ctype.h>
#include <http_parser.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/text.h"

enum {
    HTTP_PORT = 80,
    HTTPS_PORT = 443,
};

static size_t scheme_length(const char *text)
{
    size_t length = 0;
    while (isalpha((unsigned char)text[length]) ||
           (length > 0 && text[length] && strchr("0123456789+-.", text[length])))
        length++;
    return text_after(text + length, "://") ? length : 0;
}

static void add_encoded(struct buffer *out, const char *text)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (*at <= ' ' || *at >= 0x7f)
            buffer_printf(out, "%%%02x", *at);
        else
            buffer_add_char(out, (char)*at);
    }
}

static char *decoded(const char *text)
{
    struct buffer out = {0};
    for (; *text; text++) {
        if (text[0] == '%' && isxdigit((unsigned char)text[1]) &&
            isxdigit((unsigned char)text[2])) {
            buffer_add_char(&out, (char)strtol((char[]){text[1], text[2], '\0'}, NULL, 16));
            text += 2;
        } else {
            buffer_add_char(&out, *text);
        }
    }
    return buffer_take(&out);
}

static char *field_of(const char *text, const struct http_parser_url *parts, int field)
{
    return parts->field_set & (1 << field)
               ? xstrndup(text + parts->field_data[field].off, parts->field_data[field].len)
               : NULL;
}

static void add_without_dots(struct buffer *out, char *path)
{
    for (char *rest = path + 1, *segment; (segment = strsep(&rest, "/"));) {
        bool goes_up = text_equal(segment, "..");
        if (goes_up && out->length > 0)
            buffer_set_length(out, strrchr(out->data, '/') - out->data);
        if (!goes_up && !text_equal(segment, "."))
            buffer_printf(out, "/%s", segment);
        else if (!rest)
            buffer_add_char(out, '/');
    }
}

static void take_host(char *host, struct url *url)
{
    char *zone = strchrnul(host, '%');
    if (text_after(zone, "%25"))
        memmove(zone + 1, zone + 3, strlen(zone + 3) + 1);
    url->host = host;
    struct buffer authority = {0};
    buffer_printf(&authority, strchr(host, ':') ? "[%.*s]" : "%.*s", (int)(zone - host), host);
    if (url->port != (url->is_tls ? HTTPS_PORT : HTTP_PORT))
        buffer_printf(&authority, ":%u", url->port);
    url->authority = buffer_take(&authority);
}

int url_parse(const char *text, struct url *url)
{
    *url = (struct url){0};
    size_t scheme = scheme_length(text);
    url->is_tls = strncasecmp(text, "https://", strlen("https://")) == 0;
    if (scheme && !url->is_tls && strncasecmp(text, "http://", strlen("http://")) != 0)
        return -EPROTONOSUPPORT;
    AUTO_BUFFER struct buffer whole = {0};
    buffer_add_text(&whole, scheme ? "" : "http://");
    add_encoded(&whole, text);
    struct http_parser_url parts;
    http_parser_url_init(&parts);
    /* http-parser keeps offsets in 16 bits, and refuses a fragment right after the host. */
    if (strpbrk(text, " \t\r\n") || whole.length > UINT16_MAX ||
        http_parser_parse_url(whole.data, strcspn(whole.data, "#"), 0, &parts) != 0 ||
        !(parts.field_set & (1 << UF_HOST)) || ((parts.field_set & (1 << UF_PORT)) && !parts.port))
        return -EINVAL;

    url->port = parts.port ?: url->is_tls ? HTTPS_PORT : HTTP_PORT;
    take_host(field_of(whole.data, &parts, UF_HOST), url);
    AUTO_FREE char *credentials = field_of(whole.data, &parts, UF_USERINFO);
    url->credentials = credentials ? decoded(credentials) : NULL;
    AUTO_FREE char *path = field_of(whole.data, &parts, UF_PATH) ?: xstrdup("/");
    AUTO_FREE char *query = field_of(whole.data, &parts, UF_QUERY);
    struct buffer target = {0};
    add_without_dots(&target, path);
    if (query)
        buffer_printf(&target, "?%s", query);
    url->path = buffer_take(&target);
    return 0;
}

void url_free(struct url *url)
{
    free(url->host);
    free(url->authority);
    free(url->path);
    free(url->credentials);
    *url = (struct url){0};
}

char *url_format(const struct url *url)
{
    return xasprintf("%s://%s%s", url->is_tls ? "https" : "http", url->authority, url->path);
}

char *url_join(const struct url *base, const char *location)
{
    struct buffer joined = {0};
    if (!scheme_length(location)) {
        buffer_add_text(&joined, base->is_tls ? "https:" : "http:");
        if (!text_after(location, "//"))
            buffer_printf(&joined, "//%s", base->authority);
        size_t kept = strcspn(base->path, "?");
        if (*location == '/')
            kept = 0;
        else if (!*location || *location == '#')
            kept = strlen(base->path);
        else if (*location != '?')
            kept = (const char *)memrchr(base->path, '/', kept) + 1 - base->path;
        buffer_add(&joined, base->path, kept);
    }
    add_encoded(&joined, location);
    return buffer_take(&joined);
}

bool url_same_origin(const struct url *a, const struct url *b)
{
    return a->is_tls == b->is_tls && a->port == b->port && strcasecmp(a->host, b->host) == 0;
}
