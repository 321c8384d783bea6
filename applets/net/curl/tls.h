/* TLS 1.2 and 1.3 through wolfSSL. It is for the child, whose exit frees it all. */
#pragma once

#include "applets/net/curl/transfer.h"

struct tls;

/* Shakes hands and, without -k, checks the certificate. */
int tls_connect(struct transfer *transfer, int socket_fd, struct tls **opened, struct error *err);

/* As send() and recv(), with a negative errno. After -EAGAIN, wait for *events. */
ssize_t tls_send(struct tls *tls, const char *bytes, size_t length, short *events);
ssize_t tls_receive(struct tls *tls, char *bytes, size_t size, short *events);
/* After -EPROTO: what went wrong. */
const char *tls_problem(struct tls *tls);

void add_base64(struct buffer *out, const char *text);
