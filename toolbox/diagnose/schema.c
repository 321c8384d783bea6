#include "diagnose/schema.h"

#define FIELD(name, member, kind, ...)                                                             \
    {                                                                                              \
        .key = (name), .type = (kind), .offset = offsetof(OWNER, member), __VA_ARGS__              \
    }
#define FIGURE(member) FIELD(#member, member, FIELD_FIGURE, .members = NULL)
#define FLAG(member) FIELD(#member, member, FIELD_FLAG, .members = NULL)
#define TEXT(member) FIELD(#member, member, FIELD_TEXT, .members = NULL)
#define OBJECT(member, fields) FIELD(#member, member, FIELD_OBJECT, .members = (fields))
#define LIST(member, fields, ...)                                                                  \
    FIELD(#member, member, FIELD_LIST, .members = (fields),                                        \
          .item_size = sizeof(*((OWNER *)NULL)->member.items), __VA_ARGS__)
#define IO_FIGURE(name, member) FIELD(name, member, FIELD_FIGURE, .members = NULL)

/* clang-format off */
#define OWNER struct cpu_level_facts
static const struct field cpu_level_fields[] = {
    TEXT(cgroup), FLAG(is_ancestor), FIGURE(quota_usec), FIGURE(period_usec), FIGURE(periods),
    FIGURE(throttled_periods), FIGURE(throttled_usec), FIGURE(usage_usec), {0},
};
#undef OWNER

#define OWNER struct cpu_facts
static const struct field cpu_fields[] = {
    TEXT(problem), FIGURE(usage_usec), LIST(levels, cpu_level_fields, .named_by = "cgroup"), {0},
};
#undef OWNER

#define OWNER struct memory_level_facts
static const struct field memory_level_fields[] = {
    TEXT(cgroup), FLAG(is_ancestor), FIGURE(limit_bytes), FIGURE(current_bytes),
    FIGURE(reclaimable_bytes), {0},
};
#undef OWNER

#define OWNER struct memory_facts
static const struct field memory_fields[] = {
    TEXT(problem), FIGURE(current_bytes), FIGURE(anon_bytes), FIGURE(file_bytes),
    FIGURE(shmem_bytes), FIGURE(kernel_bytes), FIGURE(sock_bytes), FIGURE(swap_bytes),
    FIGURE(high_bytes), FIGURE(refaults), FIGURE(major_faults), FIGURE(high_events),
    FIGURE(max_events), FIGURE(oom_kills), FIGURE(earlier_oom_kills),
    LIST(levels, memory_level_fields, .named_by = "cgroup"), {0},
};
#undef OWNER

#define OWNER struct device_facts
static const struct field device_fields[] = {
    TEXT(device), IO_FIGURE("read_bytes", counters[0]), IO_FIGURE("write_bytes", counters[1]),
    IO_FIGURE("reads", counters[2]), IO_FIGURE("writes", counters[3]),
    IO_FIGURE("limit_rbps", limits[0]), IO_FIGURE("limit_wbps", limits[1]),
    IO_FIGURE("limit_riops", limits[2]), IO_FIGURE("limit_wiops", limits[3]),
    FIELD("shared_read_bytes", shared_counters[0], FIELD_FIGURE, .may_be_missing = true),
    FIELD("shared_write_bytes", shared_counters[1], FIELD_FIGURE, .may_be_missing = true),
    FIELD("shared_reads", shared_counters[2], FIELD_FIGURE, .may_be_missing = true),
    FIELD("shared_writes", shared_counters[3], FIELD_FIGURE, .may_be_missing = true), {0},
};
#undef OWNER

#define OWNER struct io_facts
static const struct field io_fields[] = {
    TEXT(problem), LIST(devices, device_fields, .named_by = "device"), {0},
};
#undef OWNER

#define OWNER struct pids_facts
static const struct field pids_fields[] = {
    TEXT(problem), TEXT(limited_by), FIGURE(current), FIGURE(limit), FIGURE(used_at_limit),
    FIGURE(refused), {0},
};
#undef OWNER

#define OWNER struct pressure_facts
static const struct field pressure_fields[] = {
    TEXT(problem), FIGURE(cpu_some_usec), FIGURE(cpu_full_usec), FIGURE(memory_some_usec),
    FIGURE(io_some_usec), {0},
};
#undef OWNER

#define OWNER struct socket_facts
static const struct field socket_fields[] = {
    TEXT(netid), TEXT(state), TEXT(local_address), FIGURE(local_port), TEXT(peer_address),
    FIGURE(peer_port), FIGURE(recv_q), FIGURE(send_q), FIGURE(inode), FIGURE(pid), {0},
};
#undef OWNER

#define OWNER struct network_facts
static const struct field network_fields[] = {
    TEXT(problem), TEXT(sockets_problem), FLAG(is_hosts), FIGURE(listen_overflows),
    FIGURE(retransmits), FIGURE(sent_segments), FIGURE(lowest_port), FIGURE(highest_port),
    FIGURE(time_wait_reuse), FLAG(tracks_connections), FIGURE(conntrack_count),
    FIGURE(conntrack_max),
    FIELD("host_conntrack_count", host_conntrack_count, FIELD_FIGURE, .may_be_missing = true),
    FIELD("host_conntrack_problem", host_conntrack_problem, FIELD_TEXT, .may_be_missing = true),
    LIST(sockets, socket_fields, .counted_by = "state"), {0},
};
#undef OWNER

#define OWNER struct process_facts
static const struct field process_fields[] = {
    FIGURE(pid), FIGURE(ppid), FIGURE(host_pid), FIGURE(start_ticks), TEXT(state), TEXT(comm),
    TEXT(command), FIGURE(threads), FIGURE(rss_bytes), FIGURE(cpu_usec), FIGURE(open_files),
    FIGURE(open_files_limit), {0},
};
#undef OWNER

#define OWNER struct blocked_facts
static const struct field blocked_fields[] = {
    FIGURE(pid), FIGURE(tid), TEXT(comm), TEXT(wchan), FIGURE(cpu_usec), {0},
};
#undef OWNER

#define OWNER struct file_facts
static const struct field file_fields[] = {
    FIGURE(pid), FIGURE(fd), TEXT(name), FIGURE(device), FIGURE(inode), FIGURE(allocated_bytes),
    FLAG(is_deleted), {0},
};
#undef OWNER

#define OWNER struct mount_facts
static const struct field mount_fields[] = {
    TEXT(point), TEXT(type), TEXT(problem), FIGURE(device), FLAG(is_read_only), FIGURE(size_bytes),
    FIGURE(used_bytes), FIGURE(available_bytes), FIGURE(inodes), FIGURE(inodes_available), {0},
};
#undef OWNER

#define OWNER struct snapshot
const struct field snapshot_fields[] = {
    FIGURE(monotonic_usec), OBJECT(cpu, cpu_fields), OBJECT(memory, memory_fields),
    OBJECT(io, io_fields), OBJECT(pids, pids_fields), OBJECT(pressure, pressure_fields),
    OBJECT(network, network_fields), TEXT(processes_problem), TEXT(files_problem),
    TEXT(mounts_problem), LIST(processes, process_fields, .named_by = "pid"),
    LIST(blocked, blocked_fields, .counted_by = "wchan"),
    LIST(files, file_fields, .counted_by = "pid"), LIST(mounts, mount_fields, .named_by = "point"),
    {0},
};
#undef OWNER

#define OWNER struct port_facts
static const struct field port_fields[] = {
    TEXT(port), {0},
};
#undef OWNER

#define OWNER struct identity_facts
const struct field identity_fields[] = {
    TEXT(name), TEXT(id), TEXT(runtime), TEXT(image), TEXT(pod), TEXT(namespace), TEXT(state),
    TEXT(cgroup_layout), TEXT(sandbox), FIGURE(host_pid), FIGURE(start_ticks), FIGURE(age_usec),
    FIGURE(restarts), FIGURE(exit_status), FLAG(oom_killed), FLAG(exited_in_window),
    FLAG(records_ports), LIST(ports, port_fields, .counted_by = "port"), {0},
};
#undef OWNER

#define OWNER struct neighbor_facts
static const struct field neighbor_fields[] = {
    TEXT(problem), TEXT(io_problem), FIGURE(waited_usec), TEXT(cpu_culprit),
    FIGURE(cpu_culprit_usec), TEXT(io_culprit), TEXT(io_device), FIGURE(io_culprit_usec),
    FIGURE(io_culprit_bytes), FIGURE(own_io_usec), {0},
};
#undef OWNER

#define OWNER struct incident
const struct field incident_fields[] = {
    TEXT(time), OBJECT(identity, identity_fields), OBJECT(before, snapshot_fields),
    OBJECT(after, snapshot_fields), OBJECT(neighbors, neighbor_fields), {0},
};
#undef OWNER
/* clang-format on */

struct value field_value(const void *object, const struct field *field)
{
    if (field->type == FIELD_TEXT)
        return value_optional_text(*(char **)field_in(object, field));
    struct figure figure = *(struct figure *)field_in(object, field);
    if (field->type == FIELD_FLAG && figure_is_known(figure))
        return value_bool(figure.value);
    return value_optional(value_figure(figure));
}

struct any_list field_list(const void *object, const struct field *field)
{
    struct any_list list;
    memcpy(&list, field_in(object, field), sizeof(list));
    return list;
}

void field_set_list(void *object, const struct field *field, struct any_list list)
{
    memcpy(field_in(object, field), &list, sizeof(list));
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the schema, which is fixed. */
static void free_members(void *object, const struct field *fields)
{
    for (const struct field *field = fields; field->key; field++) {
        if (field->type == FIELD_TEXT) {
            free(*(char **)field_in(object, field));
        } else if (field->type == FIELD_OBJECT) {
            free_members(field_in(object, field), field->members);
        } else if (field->type == FIELD_LIST) {
            struct any_list list = field_list(object, field);
            for (size_t i = 0; i < list.count; i++)
                free_members(list.items + i * field->item_size, field->members);
            free(list.items);
        }
    }
}

void incident_free(struct incident *incident)
{
    free_members(incident, incident_fields);
    *incident = (struct incident){0};
}

void incident_list_free(struct incident_list *list)
{
    VEC_FOREACH (incident, list)
        incident_free(incident);
    VEC_FREE(list);
}
