#include "trace/probes/exit/lives.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "lives.skel.h"

static int take_record(void *context, void *data, size_t size)
{
    const struct lives *lives = context;
    const struct task_event *event = data;
    if (event->head.kind == RECORD_EVENT && size == sizeof(struct exit_record))
        lives->on_exit(lives->context, data);
    else if (event->head.kind == RECORD_EVENT)
        lives->on_start(lives->context, lives_cgroup_id(event->head.cgroup),
                        (pid_t)event->task.pids.at[0]);
    return 0;
}

int lives_open(struct lives *lives, const struct host *host, struct error *err)
{
    AUTO(trace_names_close) struct trace_names names = {0};
    trace_names_open(&names, &(struct trace_scope){.host = host}, ROLE(ROLE_TASKS));
    lives->controller = names.controllers[ROLE_TASKS];
    struct trace_program program = {.elf_bytes = lives_bpf__elf_bytes, .ring_bytes = MIB};
    int result = program_load(host, &program, &names.settings, NULL, &lives->program, err);
    if (result < 0)
        return result;
    lives->ring =
        ring_buffer__new(program_map(&lives->program, "records"), take_record, lives, NULL);
    if (!lives->ring)
        result = error_system(err, errno, "cannot map the BPF ring buffer");
    if (result < 0)
        program_close(&lives->program);
    return result;
}

void lives_close(struct lives *lives)
{
    ring_buffer__free(TAKE_POINTER(lives->ring));
    program_close(&lives->program);
}

int lives_fd(const struct lives *lives)
{
    return lives->ring ? ring_buffer__epoll_fd(lives->ring) : -1;
}

void lives_take(struct lives *lives)
{
    if (lives->ring)
        ring_buffer__consume(lives->ring);
}

void lives_watch(const struct lives *lives, pid_t host_pid, bool is_watched)
{
    uint32_t key = (uint32_t)host_pid;
    if (lives->ring && is_watched)
        bpf_map_update_elem(program_map(&lives->program, "watched"), &key, &key, BPF_ANY);
    else if (lives->ring)
        bpf_map_delete_elem(program_map(&lives->program, "watched"), &key);
}
