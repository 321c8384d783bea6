#include "trace/probes/failures/failures.h"

#include <arpa/inet.h>
#include <bpf/libbpf.h>
#include <sys/un.h>

#include "base/alloc.h"
#include "base/text.h"
#include "failures.skel.h"
#include "kernel/syscall_names.h"
#include "trace/kernel_path.h"
#include "trace/probes/failures/complaints.h"
#include "trace/probes/failures/plans.h"
#include "trace/session.h"

#define SEQUEL_USEC (300 * USEC_PER_MSEC)

enum {
    LINE_BYTES_MAX = 2048
};

struct piece {
    const char *bytes;
    size_t length;
};

static struct piece piece_of(const struct failure_record *record, enum failure_piece which)
{
    size_t start = 0;
    for (size_t i = 0; i < which; i++)
        start += record->lengths[i];
    bool is_whole = start + record->lengths[which] <= record->data_bytes;
    return (struct piece){record->data + start, is_whole ? record->lengths[which] : 0};
}

static char *path_from(const char *name, struct piece directory)
{
    return *name == '/' ? xstrdup(name) : kernel_path_join(directory.bytes, directory.length, name);
}

static char *path_of(const struct failure_record *record, enum failure_piece which)
{
    struct piece name = piece_of(record, which), directory = piece_of(record, which + 1);
    /* A name that fills its piece may have been cut. */
    if (name.length == FAILURE_PIECE_BYTES)
        return NULL;
    AUTO_FREE char *text = xstrndup(name.bytes, name.length);
    return path_from(text, directory);
}

static void take_address(const struct failure_record *record, struct failure_group *group)
{
    union {
        struct sockaddr_un local;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
        char terminated[sizeof(struct sockaddr_un) + 1];
    } address;
    struct piece piece = piece_of(record, PIECE_NAME);
    memset(&address, 0, sizeof(address));
    memcpy(&address, piece.bytes, MIN(piece.length, sizeof(address.local)));
    const char *name = address.terminated + offsetof(struct sockaddr_un, sun_path);
    int family = address.local.sun_family;
    char text[INET6_ADDRSTRLEN];
    if (family == AF_UNIX && *name) {
        group->path = path_from(name, piece_of(record, PIECE_DIRECTORY));
    } else if (family == AF_UNIX) {
        group->address = xasprintf("@%s", name + 1);
    } else if (inet_ntop(family,
                         family == AF_INET ? (void *)&address.v4.sin_addr : &address.v6.sin6_addr,
                         text, sizeof(text))) {
        group->address = xstrdup(text);
        group->port = ntohs(address.v4.sin_port);
    }
}

static struct failure_plan plan_of(const struct failures *failures,
                                   const struct syscall_request *request)
{
    return (unsigned)request->number < SYSCALL_NUMBERS ? failures->settings.plans[request->number]
                                                       : (struct failure_plan){0};
}

static struct failure_group *describe_group(struct failure_plan plan,
                                            const struct trace_event *event,
                                            const struct failure_record *record)
{
    struct failure_group *group = xcalloc(1, sizeof(*group));
    *group = (struct failure_group){.key = record->key,
                                    .pid = event->pid,
                                    .host_pid = event->host_pid,
                                    .host_real_uid = event->host_uid,
                                    .request = record->request};
    memcpy(group->comm, event->comm, sizeof(group->comm));
    struct piece caller = piece_of(record, PIECE_CALLER);
    memcpy(&group->caller, caller.bytes, MIN(caller.length, sizeof(group->caller)));
    if (plan.object == OBJECT_ADDRESS)
        take_address(record, group);
    else
        group->path = path_of(record, PIECE_NAME);
    if (plan.second_slot)
        group->second_path = path_of(record, PIECE_SECOND_NAME);
    return group;
}

/* The index of the group with that key, or of the place for it. */
static size_t place_of(const struct failures *failures, const struct failure_key *key, bool *exists)
{
    size_t low = 0, high = failures->groups.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (memcmp(&failures->groups.items[middle]->key, key, sizeof(*key)) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    *exists = low < failures->groups.count &&
              memcmp(&failures->groups.items[low]->key, key, sizeof(*key)) == 0;
    return low;
}

static void take_sample(struct failures *failures, const struct trace_event *event,
                        const struct failure_record *record)
{
    bool exists;
    size_t place = place_of(failures, &record->key, &exists);
    if (!exists) {
        VEC_ADD(&failures->groups);
        for (size_t i = failures->groups.count - 1; i > place; i--)
            failures->groups.items[i] = failures->groups.items[i - 1];
        failures->groups.items[place] =
            describe_group(plan_of(failures, &record->request), event, record);
    } else if (failures->groups.items[place]->host_pid == event->host_pid) {
        failures->groups.items[place]->has_tried_again = true;
    }
    failures->recent[failures->sample_count++ % RECENT_SAMPLES] = (struct recent_sample){
        failures->groups.items[place], event->time_usec, record->base.task.host_tid};
}

/* The latest first; NULL once they are too old to have led to this event. */
static const struct recent_sample *sample_before(const struct failures *failures,
                                                 const struct trace_event *event, size_t age)
{
    if (age >= MIN(failures->sample_count, (size_t)RECENT_SAMPLES))
        return NULL;
    const struct recent_sample *sample =
        &failures->recent[(failures->sample_count - 1 - age) % RECENT_SAMPLES];
    return sample->time_usec + SEQUEL_USEC >= event->time_usec ? sample : NULL;
}

static void judge_line(const struct failures *failures, const struct trace_event *event,
                       const char *line, const struct failure_record *record)
{
    const struct recent_sample *sample;
    for (size_t age = 0; (sample = sample_before(failures, event, age)); age++) {
        struct failure_group *group = sample->group;
        int error = group->key.error;
        bool is_same_thread = sample->host_tid == failures->line_tid;
        bool is_next = age == 0 && is_same_thread && record->is_close;
        /* Any program misses many files, so there the error alone does not say which is meant. */
        bool is_about_it = (group->path && line_complains_of(line, group->path)) ||
                           (error != ENOENT && line_names_error(line, error)) ||
                           (is_next && line_is_plain_complaint(line));
        if (is_about_it && line_shrugs(line))
            group->was_worked_around = true;
        else if (is_about_it)
            *(record->is_discarded ? &group->was_silenced : &group->was_reported) = true;
        group->was_for_client |=
            is_same_thread && (line_is_not_found_reply(line) ||
                               (group->path && line_quotes_request(line, group->path)));
    }
}

/* An unbuffered stderr gets one line in several writes. */
static void take_text(struct failures *failures, const struct trace_event *event,
                      const struct failure_record *record)
{
    struct buffer *line = &failures->line;
    if (failures->line_tid != record->base.task.host_tid || line->length > LINE_BYTES_MAX ||
        line_is_not_found_reply(buffer_text(line)))
        buffer_free(line);
    failures->line_tid = record->base.task.host_tid;
    for (size_t i = 0; i < record->data_bytes; i++) {
        if (record->data[i] != '\n') {
            buffer_add_char(line, record->data[i] ?: ' ');
        } else if (line->length > 0) {
            judge_line(failures, event, line->data, record);
            buffer_set_length(line, 0);
        }
    }
    /* A chunk of JSON or of a binary protocol has no end of line. */
    if (record->request.arguments[0] > STDERR_FILENO && line->length > 0) {
        judge_line(failures, event, line->data, record);
        buffer_set_length(line, 0);
    }
}

static bool has_same_name(const char *path, const char *other)
{
    return path && other && text_equal(basename(path), basename(other));
}

/* A program can make do with reading a file only if it had meant to read it too. */
static bool only_writes(struct failure_plan plan, const struct syscall_request *request)
{
    return plan.flags_slot && (request->arguments[plan.flags_slot] & O_ACCMODE) == O_WRONLY;
}

static bool does_same_job(const struct failure_group *group, struct failure_plan plan,
                          struct failure_plan next, const struct failure_record *record,
                          const char *path)
{
    enum call_family failed = plan.family, family = next.family;
    switch (failed) {
    case FAMILY_OPEN:
    case FAMILY_LOOK:
    case FAMILY_CREATE:
        /* The same path is often looked at before or after an open() that fails. */
        if (text_equal(path, group->path))
            return (family == failed &&
                    only_writes(plan, &group->request) == only_writes(next, &record->request)) ||
                   (group->key.error == ENOENT && family != FAMILY_LOOK);
        return has_same_name(path, group->path) ||
               (family == FAMILY_CREATE && path && group->path && group->key.error == ENOENT &&
                path_is_within(group->path, path));
    case FAMILY_RENAME:
        return family == FAMILY_OPEN && text_equal(path, group->second_path);
    case FAMILY_MAP:
        return family == failed && record->request.arguments[1] >= group->request.arguments[1] / 2;
    case FAMILY_EXEC:
    case FAMILY_FORK:
    case FAMILY_SOCKET:
    case FAMILY_BIND:
        return family == failed;
    case FAMILY_CONNECT:
        return family == failed && has_same_name(path, group->path);
    default:
        return false;
    }
}

static void take_success(struct failures *failures, const struct trace_event *event,
                         const struct failure_record *record)
{
    struct failure_plan plan = plan_of(failures, &record->request);
    struct failure_group success = {0};
    if (plan.object == OBJECT_ADDRESS)
        take_address(record, &success);
    else
        success.path = path_of(record, PIECE_NAME);
    const struct recent_sample *sample;
    for (size_t age = 0; (sample = sample_before(failures, event, age)); age++) {
        struct failure_group *group = sample->group;
        group->was_worked_around |=
            sample->host_tid == record->base.task.host_tid &&
            does_same_job(group, plan_of(failures, &group->request), plan, record, success.path);
    }
    free(success.path);
    free(success.address);
}

static void decode(struct probe_run *run, const struct trace_event *event, const void *bytes,
                   size_t size)
{
    struct failures *failures = run->context;
    const struct failure_record *record = bytes;
    size_t head_bytes = offsetof(struct failure_record, data);
    if (size < head_bytes || record->data_bytes > size - head_bytes)
        return;
    enum call_family family = plan_of(failures, &record->request).family;
    if (record->request.abi != ABI_NATIVE)
        failures->has_foreign_calls = true;
    else if (record->key.error)
        take_sample(failures, event, record);
    else if (family == FAMILY_WRITE || family == FAMILY_WRITE_VECTORS)
        take_text(failures, event, record);
    else
        take_success(failures, event, record);
}

static void take_count(void *context, const void *map_key, const void *value)
{
    struct failures *failures = context;
    const struct failure_key *key = map_key;
    const struct failure_count *count = value;
    const struct trace_names *names = &failures->run.session->names;
    bool exists;
    size_t place = place_of(failures, key, &exists);
    if (exists)
        failures->groups.items[place]->count = *count;
    /* No sample is sent while the ring is crowded. A file that was missed only once is no loss. */
    bool is_unnamed =
        key->level == LEVEL_CALL ? count->failures > 0 : !exists && count->failures > 1;
    if (key->error == ENOENT && is_unnamed &&
        trace_names_want(names, trace_names_find(names, key->cgroup)->owner))
        failures->has_unnamed_files = true;
}

static int finish(struct probe_run *run, struct error *err)
{
    struct failures *failures = run->context;
    /* The kernel skips a program that is already running on that CPU. That looks like a denial. */
    if (program_missed_runs(&run->program, "on_entry"))
        VEC_FOREACH (group, &failures->groups)
            (*group)->caller.is_from_seccomp = false;
    return program_read_map(&run->program, "groups", take_count, failures, err);
}

static const struct probe failures_probe = {
    .elf_bytes = failures_bpf__elf_bytes,
    .settings_size = sizeof(struct failure_settings),
    .ring_bytes = 2 * MIB,
    .decode = decode,
    .finish = finish,
};

struct probe_run *failures_prepare(struct failures *failures)
{
    for (size_t number = 0; number < SYSCALL_NUMBERS; number++)
        failures->settings.plans[number] = failure_plan_of(syscall_name(number));
    failures->run = (struct probe_run){
        .probe = &failures_probe, .settings = &failures->settings, .context = failures};
    return &failures->run;
}

void failures_close(struct failures *failures)
{
    VEC_FOREACH (group, &failures->groups) {
        free((*group)->path);
        free((*group)->second_path);
        free((*group)->address);
        free(*group);
    }
    VEC_FREE(&failures->groups);
    buffer_free(&failures->line);
}
