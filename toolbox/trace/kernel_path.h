/* The text of a path that BPF has found (bpf/paths.h). */
#pragma once

#include "base/buffer.h"
#include "bpf/path_record.h"

/*
 * Adds it as /proc/PID/fd would show it inside the container: "/etc/hosts", "socket:[1234]" or
 * "/tmp/x (deleted)". One that is cut starts with "...". The record need not be aligned. Returns
 * its kind, or -1 if it is damaged.
 */
int kernel_path_format(const void *record, size_t size, struct buffer *text);

/*
 * The whole path of a name that was looked up from that directory; the caller frees it. Links and
 * ".." are left as they are. NULL unless the directory is in the process's root.
 */
char *kernel_path_join(const void *directory, size_t size, const char *name);
