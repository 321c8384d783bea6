/* The two forms of ss -i, from a socket's INET_DIAG_* attributes. */
#pragma once

#include "kernel/net/attributes.h"
#include "output/output.h"

void tcp_info_add(struct attributes attributes, bool with_options, bool is_numeric,
                  struct buffer *text);
void tcp_info_record(struct attributes attributes, struct output *out);
