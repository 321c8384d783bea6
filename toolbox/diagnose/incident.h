/*
 * Everything that the rules may look at, as plain data, so that a bundle gives the same findings as
 * the live container did. Each `problem` is a sentence on what could not be read, or NULL. A figure
 * that says yes or no is 1 or 0. diagnose/schema.c must list every member.
 */
#pragma once

#include "base/figure.h"
#include "base/vec.h"

struct cpu_level_facts {
    char *cgroup;
    struct figure is_ancestor, quota_usec, period_usec;
    struct figure periods, throttled_periods, throttled_usec, usage_usec;
};

struct cpu_facts {
    char *problem;
    struct figure usage_usec;
    struct {
        VEC_OF(struct cpu_level_facts); /* those with a quota */
    } levels;
};

struct memory_level_facts {
    char *cgroup;
    struct figure is_ancestor, limit_bytes, current_bytes, reclaimable_bytes;
};

struct memory_facts {
    char *problem;
    struct figure current_bytes, anon_bytes, file_bytes, shmem_bytes, kernel_bytes, sock_bytes;
    struct figure swap_bytes, high_bytes, refaults, major_faults, high_events, max_events;
    struct figure oom_kills, earlier_oom_kills; /* the second in its pod's removed containers */
    struct {
        VEC_OF(struct memory_level_facts); /* those with a limit */
    } levels;
};

struct device_facts {
    char *device;
    struct figure counters[4], limits[4]; /* by enum io_counter */
    /* Where an ancestor set the limit: its own counter, which its other containers move too. */
    struct figure shared_counters[4];
};

struct io_facts {
    char *problem;
    struct {
        VEC_OF(struct device_facts);
    } devices;
};

struct pids_facts {
    char *problem, *limited_by;
    struct figure current, limit, used_at_limit, refused;
};

struct pressure_facts {
    char *problem;
    struct figure cpu_some_usec, cpu_full_usec, memory_some_usec, io_some_usec;
};

struct socket_facts {
    char *netid, *state, *local_address, *peer_address;
    struct figure local_port, peer_port, recv_q, send_q, inode;
    struct figure pid; /* of a member that holds it; looked up in the second snapshot only */
};

struct network_facts {
    char *problem, *sockets_problem, *host_conntrack_problem;
    struct figure is_hosts, listen_overflows, retransmits, sent_segments;
    struct figure lowest_port, highest_port, time_wait_reuse;
    struct figure tracks_connections, conntrack_count, conntrack_max, host_conntrack_count;
    struct {
        VEC_OF(struct socket_facts);
    } sockets;
};

struct process_facts {
    char *state, *comm, *command;
    struct figure pid, ppid, host_pid, start_ticks, threads, rss_bytes, cpu_usec;
    struct figure open_files, open_files_limit;
};

/* A thread in state D. */
struct blocked_facts {
    char *comm, *wchan;
    struct figure pid, tid, cpu_usec;
};

/* Any open file but a socket. */
struct file_facts {
    char *name;
    struct figure pid, fd, device, inode, allocated_bytes, is_deleted;
};

struct mount_facts {
    char *point, *type, *problem;
    struct figure device, is_read_only, size_bytes, used_bytes, available_bytes;
    struct figure inodes, inodes_available;
};

struct snapshot {
    struct figure monotonic_usec; /* unknown if no process was alive, and then so is the rest */
    struct cpu_facts cpu;
    struct memory_facts memory;
    struct io_facts io;
    struct pids_facts pids;
    struct pressure_facts pressure;
    struct network_facts network;
    char *processes_problem, *files_problem, *mounts_problem;
    struct {
        VEC_OF(struct process_facts); /* in order of host PID */
    } processes;
    struct {
        VEC_OF(struct blocked_facts);
    } blocked;
    /* These two are in the second snapshot only. */
    struct {
        VEC_OF(struct file_facts);
    } files;
    struct {
        VEC_OF(struct mount_facts);
    } mounts;
};

struct port_facts {
    char *port; /* "80/tcp" */
};

struct identity_facts {
    char *name, *id, *runtime, *image, *pod, *namespace, *state, *cgroup_layout, *sandbox;
    struct figure host_pid, start_ticks, age_usec, restarts, exit_status, oom_killed;
    struct figure exited_in_window, records_ports;
    struct {
        VEC_OF(struct port_facts);
    } ports;
};

/* What BPF saw in the window. A culprit is NULL if nobody delayed it enough to matter. */
struct neighbor_facts {
    char *problem, *io_problem;
    char *cpu_culprit, *io_culprit, *io_device;
    struct figure waited_usec, cpu_culprit_usec, io_culprit_usec, io_culprit_bytes, own_io_usec;
};

struct incident {
    char *time;
    struct identity_facts identity;
    struct snapshot before, after;
    struct neighbor_facts neighbors;
};

struct incident_list {
    VEC_OF(struct incident);
};

void incident_free(struct incident *incident);
void incident_list_free(struct incident_list *list);
