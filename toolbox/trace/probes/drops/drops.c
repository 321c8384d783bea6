#include "trace/probes/drops/drops.h"

#include <bpf/bpf.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "drops.skel.h"
#include "trace/probes/drops/overflows.h"
#include "trace/probes/drops/rows.h"
#include "trace/session.h"

#define PERIOD_USEC USEC_PER_SEC
/* For a program that had read the old period to finish counting. */
#define SETTLE_USEC (20 * USEC_PER_MSEC)

enum {
    /* How long the counts of an unknown network wait for a container to claim it. */
    EARLY_PERIODS = 3
};

/* The data of a network that is wanted. It has the last name that the network was wanted under. */
struct watch {
    char *name;
    const struct trace_owner *owner;
    bool is_ending;
    bool is_known_as_shared;
    bool has_salt;
    uint32_t salt;
    struct overflows overflows;
};

struct drop_state {
    struct trace_networks networks;
    struct drop_causes causes;
    struct drop_rows rows;
    struct drop_control control;
    bool is_settling;
    bool has_told_of_overflows, has_told_of_functions;
};

static const struct host *host_of(const struct probe_run *run)
{
    return run->session->names.scope.host;
}

PRINTF_LIKE(2, 3) static void notice(const struct probe_run *run, const char *format, ...)
{
    const struct drop_settings *settings = run->settings;
    AUTO_BUFFER struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    if (settings->on_notice)
        settings->on_notice(buffer_text(&text));
}

static int put(const struct probe_run *run, const char *map, const void *key, const void *value)
{
    return bpf_map_update_elem(program_map(&run->program, map), key, value, BPF_ANY);
}

static void teach_harmless(const struct probe_run *run, const struct drop_cause *cause)
{
    if (cause->harmless_for)
        put(run, "harmless", &cause->number, &cause->harmless_for);
}

/* The salt tells this network's counts from those of an earlier one with the same number. */
static bool learn_salt(const struct probe_run *run, const struct traced_network *network)
{
    struct watch *watch = network->data;
    uint32_t first = 0;
    struct salt_question question = {.fd = network->fd};
    if (!watch->has_salt && put(run, "question", &first, &question) == 0 &&
        program_iterate(&run->program, "read_salt", NULL) == 0 &&
        bpf_map_lookup_elem(program_map(&run->program, "question"), &first, &question) == 0) {
        watch->has_salt = question.id == network->id;
        watch->salt = question.salt;
    }
    return watch->has_salt;
}

static void add_row(struct probe_run *run, const struct watch *watch,
                    const struct drop_cause *cause, const struct drop_key *key,
                    const struct drop_count *count)
{
    struct drop_state *state = run->state;
    struct trace_event where = {.owner = watch->owner, .container = watch->name};
    if (state->control.keeps_harmless || !drop_is_harmless(cause->harmless_for, key->flags))
        drop_rows_add(&state->rows, &where, cause, key, count);
}

struct sweep {
    struct probe_run *run;
    int map_fd;
    bool is_early;
    bool takes_last_period; /* otherwise only the networks that are ending */
};

static void take_count(void *context, const void *key_bytes, const void *value)
{
    const struct sweep *sweep = context;
    const struct drop_key *key = key_bytes;
    const struct drop_count *count = value;
    struct probe_run *run = sweep->run;
    struct drop_state *state = run->state;
    const struct traced_network *network = trace_networks_find(&state->networks, key->network.id);
    struct watch *watch = network ? network->data : NULL;
    uint32_t age = state->control.period - key->network.period;
    bool is_due =
        sweep->takes_last_period && age > (sweep->is_early && !network ? EARLY_PERIODS : 0);
    if (!is_due && !(watch && watch->is_ending))
        return;
    bpf_map_delete_elem(sweep->map_fd, key);
    if (!watch)
        return;
    if (!learn_salt(run, network)) {
        run->lost += count->packets;
    } else if (watch->salt == key->network.salt) {
        struct drop_cause cause = drop_causes_find(&state->causes, host_of(run), key->cause);
        if (cause.is_function)
            teach_harmless(run, &cause);
        if (!sweep->is_early && text_equal(cause.name, LISTEN_OVERFLOW))
            watch->overflows.explained += count->packets;
        add_row(run, watch, &cause, key, count);
    }
}

static void take_overflows(struct probe_run *run, const struct traced_network *network)
{
    struct watch *watch = network->data;
    struct drop_cause cause = drop_cause_named(LISTEN_OVERFLOW);
    struct drop_key key = {.network.id = network->id};
    struct drop_count count = {overflows_take(&watch->overflows), monotonic_usec() * NSEC_PER_USEC};
    if (count.packets > 0)
        add_row(run, watch, &cause, &key, &count);
}

static int report(struct probe_run *run, bool takes_last_period, struct error *err)
{
    struct drop_state *state = run->state;
    int result = 0;
    for (int is_early = 0; is_early <= 1 && result == 0; is_early++) {
        const char *map = is_early ? "early" : "watched";
        struct sweep sweep = {run, program_map(&run->program, map), is_early, takes_last_period};
        result = program_read_map(&run->program, map, take_count, &sweep, err);
    }
    VEC_FOREACH (network, &state->networks) {
        const struct watch *watch = (*network)->data;
        if (watch && (takes_last_period || watch->is_ending))
            take_overflows(run, *network);
    }
    if (state->causes.functions_problem.status && !state->has_told_of_functions) {
        state->has_told_of_functions = true;
        notice(run, "some drops have no reason, and may be harmless: %s",
               state->causes.functions_problem.message);
    }
    drop_rows_report(&state->rows, run);
    return result;
}

static void watch_begin(struct probe_run *run, struct traced_network *network)
{
    struct drop_state *state = run->state;
    struct watch *watch = network->data = xcalloc(1, sizeof(*watch));
    struct error problem = {0};
    if (overflows_open(&watch->overflows, host_of(run), network, &problem) < 0 &&
        !state->has_told_of_overflows) {
        state->has_told_of_overflows = true;
        notice(run, "drops at a full accept queue may be missing: %s", problem.message);
    }
    uint64_t lost = 0;
    uint32_t id = network->id;
    int lost_fd = program_map(&run->program, "early_lost");
    if (bpf_map_lookup_elem(lost_fd, &id, &lost) == 0 && bpf_map_delete_elem(lost_fd, &id) == 0)
        run->lost += lost;
}

static void watch_end(struct traced_network *network)
{
    struct watch *watch = network->data;
    if (!watch)
        return;
    close_fd(&watch->overflows.fd);
    free(watch->name);
    free(watch);
    network->data = NULL;
}

static void tell_of_sharing(const struct probe_run *run, const struct traced_network *network)
{
    struct watch *watch = network->data;
    if (watch->is_known_as_shared || !network->name ||
        !(network->is_hosts || network->container_count > 1))
        return;
    watch->is_known_as_shared = true;
    if (network->is_hosts)
        notice(run, "%s is in the host's network, so these are the drops of the whole host",
               network->name);
    else
        notice(
            run,
            "the network of %s is shared by %zu containers, so these are the drops of all of them",
            network->name, network->container_count);
}

static void set_state(const struct probe_run *run, const struct traced_network *network)
{
    uint32_t id = network->id;
    uint32_t state = network->is_wanted && !network->has_left ? NETWORK_WATCHED : NETWORK_MUTED;
    /* The next namespace may get its number. The host's never ends. */
    if (network->has_left && !network->is_hosts)
        bpf_map_delete_elem(program_map(&run->program, "networks"), &id);
    else
        put(run, "networks", &id, &state);
}

static int follow_networks(struct probe_run *run, struct error *err)
{
    struct drop_state *state = run->state;
    bool has_changed = trace_networks_update(&state->networks, &run->session->names);
    /* A network that could not be opened would pass for one with no drops. */
    if (state->networks.problem.status) {
        *err = state->networks.problem;
        return -EIO;
    }
    bool has_endings = false;
    VEC_FOREACH (entry, &state->networks) {
        struct traced_network *network = *entry;
        bool is_wanted = network->is_wanted && !network->has_left;
        if (is_wanted && !network->data)
            watch_begin(run, network);
        if (has_changed)
            set_state(run, network);
        struct watch *watch = network->data;
        if (is_wanted) {
            if (!text_equal(watch->name, network->name))
                string_replace(&watch->name, network->name);
            watch->owner = network->owner;
            tell_of_sharing(run, network);
        } else if (watch) {
            watch->is_ending = has_endings = true;
            overflows_read(&watch->overflows);
        }
    }
    if (!has_endings)
        return 0;
    int result = report(run, false, err);
    VEC_FOREACH (network, &state->networks)
        if (!(*network)->is_wanted || (*network)->has_left)
            watch_end(*network);
    return result;
}

static void end_period(struct probe_run *run)
{
    struct drop_state *state = run->state;
    VEC_FOREACH (network, &state->networks)
        if ((*network)->data)
            overflows_read(&((struct watch *)(*network)->data)->overflows);
    state->control.period++;
    put(run, "control", &(uint32_t){0}, &state->control);
}

static void before_attach(void *context)
{
    struct probe_run *run = context;
    const struct drop_settings *settings = run->settings;
    struct drop_state *state = run->state = run->state ?: xcalloc(1, sizeof(*state));
    state->control.keeps_harmless = settings->keeps_harmless;
    put(run, "control", &(uint32_t){0}, &state->control);
    drop_causes_read(&state->causes);
    VEC_FOREACH (cause, &state->causes)
        teach_harmless(run, cause);
    struct traced_network hosts = {.is_hosts = true,
                                   .is_wanted = run->session->names.scope.with_host};
    if (host_namespace_id(host_of(run), "net", &hosts.id) == 0)
        set_state(run, &hosts);
}

static int start(struct probe_run *run, struct error *err)
{
    struct drop_state *state = run->state;
    run->wake_usec = monotonic_usec() + PERIOD_USEC;
    int result = follow_networks(run, err);
    VEC_FOREACH (network, &state->networks)
        if ((*network)->is_hosts && !(*network)->is_wanted && !run->session->names.scope.target)
            notice(run, "containers in the host's network are left out; --host shows its drops");
    return result;
}

static void keep_up(struct probe_run *run)
{
    struct drop_state *state = run->state;
    if (follow_networks(run, &run->problem) < 0 || monotonic_usec() < run->wake_usec)
        return;
    state->is_settling = !state->is_settling;
    if (state->is_settling) {
        end_period(run);
        run->wake_usec = monotonic_usec() + SETTLE_USEC;
    } else {
        report(run, true, &run->problem);
        run->wake_usec = monotonic_usec() + PERIOD_USEC - SETTLE_USEC;
    }
}

static int finish(struct probe_run *run, struct error *err)
{
    end_period(run);
    return report(run, true, err);
}

static void close_state(struct probe_run *run)
{
    struct drop_state *state = run->state;
    VEC_FOREACH (network, &state->networks)
        watch_end(*network);
    trace_networks_close(&state->networks);
    drop_causes_free(&state->causes);
    free(state);
}

const struct probe drop_probe = {
    .elf_bytes = drops_bpf__elf_bytes,
    .before_attach = before_attach,
    .start = start,
    .pause = keep_up,
    .finish = finish,
    .close = close_state,
};
