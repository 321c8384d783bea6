/* busybox is a separate program, which cgdbg finds among its own files and never links. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* What the view's copy runs in place of /bin/sh. The two have the same length. */
#define BUSYBOX_SHELL "/dev/sh"

/* Whether there is one that the view can run. If not, the error says what to install. */
int busybox_check(struct error *err);
/* The bytes of the view's copy. */
int busybox_load(struct buffer *program, struct error *err);
