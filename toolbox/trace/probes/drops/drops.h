/* The packets that the kernel dropped in the containers' networks, summed about once a second. */
#pragma once

#include "kernel/net/address.h"
#include "trace/probe.h"

struct drop_settings {
    bool keeps_harmless;
    /* Gets a sentence on what the events cannot tell, such as a shared network. May be NULL. */
    void (*on_notice)(const char *text);
};

/* It has no process, and its time is that of the first of these packets. */
struct drop_event {
    struct trace_event base;
    uint64_t packets;
    const char *reason;  /* "NO_SOCKET", or a function's name; NULL if that is hidden */
    bool is_function;    /* the kernel gave no reason */
    const char *meaning; /* plain words, or NULL */
    bool is_harmless;
    bool is_merged; /* the flows beyond the limit, together */

    /* What the packet's headers did not tell is zero, or NULL. */
    const char *protocol; /* "tcp", "arp"; or a number, as "ip-47" or "0x88cc" */
    struct endpoint source, destination;
    bool has_ports;
};

/* It needs CAP_SYSLOG for functions' names, and CLONE_NEWNET for full accept queues. */
extern const struct probe drop_probe;
