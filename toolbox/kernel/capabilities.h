/* cgdbg's own capabilities, as masks of CAPABILITY() bits. */
#pragma once

#include <linux/capability.h>

#include "base/buffer.h"
#include "base/error.h"

#define CAPABILITY(number) (UINT64_C(1) << (number))
#define ALL_CAPABILITIES UINT64_MAX

/* What it takes to read another user's /proc/PID/{fd,ns,root,smaps,environ} and files. */
#define INSPECT_CAPABILITIES (CAPABILITY(CAP_SYS_PTRACE) | CAPABILITY(CAP_DAC_READ_SEARCH))

/* The effective set. */
uint64_t capabilities_held(void);

/* Adds names such as "CAP_SYS_PTRACE, CAP_SYS_ADMIN". */
void capabilities_describe(struct buffer *out, uint64_t mask);

/* Fails with "`who` needs CAP_..." unless all are held. */
int capabilities_require(uint64_t mask, const char *who, struct error *err);

/* Drops every other capability for good. Those in the mask that are not held stay absent. */
int capabilities_keep_only(uint64_t mask, struct error *err);

/* If the error is a refusal, adds to it which of these capabilities we lack. */
void capabilities_explain_refusal(uint64_t relevant, struct error *err);
