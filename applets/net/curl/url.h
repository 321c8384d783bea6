/* http and https URLs, split by http-parser. */
#pragma once

#include "base/buffer.h"

/* Owns its strings. */
struct url {
    bool is_tls;
    char *host; /* without brackets; an IPv6 address may end in %ZONE */
    uint16_t port;
    char *authority;   /* for the Host header */
    char *path;        /* with the query, and without "." and ".." */
    char *credentials; /* USER:PASSWORD, decoded; or NULL */
};

/* With no scheme it is http. -EPROTONOSUPPORT for another scheme, or -EINVAL. */
int url_parse(const char *text, struct url *url);
void url_free(struct url *url);

/* The caller frees what these return. Neither gives the URL's credentials. */
char *url_format(const struct url *url);
/* Where a Location header leads. */
char *url_join(const struct url *base, const char *location);

bool url_same_origin(const struct url *a, const struct url *b);
