#include <sched.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "applets/common/account_names.h"
#include "applets/common/processes.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/options.h"
#include "collect/accounts.h"
#include "collect/net/sockets.h"
#include "collect/proc/descriptors.h"

struct context {
    struct accounts accounts;
    struct socket_table sockets; /* by inode */
    uint64_t links_below;        /* from +L; 0 for every file */
    bool shows_links;
};

static void context_free(struct context *context)
{
    accounts_free(&context->accounts);
    socket_table_free(&context->sockets);
}

static void as_raw(struct buffer *cell, struct value value)
{
    value_format(cell, NULL, value);
}

enum {
    LINKS_COLUMN = 9
};

static const struct column columns[] = {
    {.key = "comm", .header = "COMMAND"},
    {"pid", "PID", .right = true},
    {.key = "host_pid"},
    {"user", "USER", .right = true},
    {.key = "fd"},
    {"use", "FD", "the number with r, w or u for both; or cwd, rtd (root) or txt (program)",
     .right = true},
    {"type", "TYPE", .right = true},
    {"device", "DEVICE", .right = true},
    {"size_bytes", "SIZE/OFF", "a file's size in bytes", .right = true, .format = as_raw},
    [LINKS_COLUMN] = {"links", "NLINK", .right = true},
    {.key = "inode"},
    {.header = "NODE", .right = true},
    {.key = "name", .header = "NAME"},
    {.key = "deleted"},
    {.key = "open_files"},
    {.key = "open_files_limit"},
    {0},
};

static int compare_inodes(const void *a, const void *b)
{
    return COMPARE(((const struct socket_entry *)a)->inode,
                   ((const struct socket_entry *)b)->inode);
}

static const char *type_of(const struct descriptor *file, const struct socket_entry *socket)
{
    static const char *const families[] = {[AF_UNIX] = "unix",
                                           [AF_INET] = "IPv4",
                                           [AF_INET6] = "IPv6",
                                           [AF_NETLINK] = "netlink",
                                           [AF_PACKET] = "pack"};
    static const char *const types[IFTODT(S_IFMT) + 1] = {
        [DT_REG] = "REG",   [DT_DIR] = "DIR",   [DT_CHR] = "CHR", [DT_BLK] = "BLK",
        [DT_FIFO] = "FIFO", [DT_SOCK] = "sock", [DT_LNK] = "LINK"};
    if (socket && socket->family < ARRAY_LENGTH(families))
        return families[socket->family];
    if (text_after(file->name, "anon_inode:"))
        return "a_inode";
    return file->has_stat ? types[IFTODT(file->mode)] : NULL;
}

static void add_endpoint(struct buffer *name, const struct endpoint *endpoint)
{
    if (address_is_wildcard(&endpoint->address))
        buffer_printf(name, "*:%u", endpoint->port);
    else
        buffer_add_text(name, endpoint_format(endpoint).text);
}

static void describe_socket(struct buffer *name, const struct socket_table *table,
                            const struct socket_entry *socket)
{
    static const char *const states[SOCKET_STATE_COUNT] = {
        "UNKNOWN",   "ESTABLISHED", "SYN_SENT",   "SYN_RECV", "FIN_WAIT1", "FIN_WAIT2",
        "TIME_WAIT", "CLOSE",       "CLOSE_WAIT", "LAST_ACK", "LISTEN",    "CLOSING"};
    if (socket_is_inet(socket)) {
        add_endpoint(name, &socket->local);
        if (socket->peer.port) {
            buffer_add_text(name, "->");
            add_endpoint(name, &socket->peer);
        }
        if (socket->kind == SOCKET_TCP && socket->state < SOCKET_STATE_COUNT)
            buffer_printf(name, " (%s)", states[socket->state]);
    } else if (socket->family == AF_UNIX) {
        buffer_add_text(name, socket_path(table, socket) ?: "");
        buffer_join(name, " ",
                    socket->kind == SOCKET_UNIX_STREAM  ? "type=STREAM"
                    : socket->kind == SOCKET_UNIX_DGRAM ? "type=DGRAM"
                                                        : "type=SEQPACKET");
    } else {
        buffer_printf(name, "protocol=%u", socket->protocol);
    }
}

/* The text keeps a column for the access letter, so that the numbers line up. */
static struct short_text use_of(const struct descriptor *file, const char *blank)
{
    static const char *const special[] = {"cwd", "rtd", "txt"};
    if (file->fd < 0)
        return short_text_of("%s%s", special[file->fd - FD_CWD], blank);
    return short_text_of("%d%c", file->fd, file->access ?: *blank);
}

static void add_row(struct table *table, const struct context *context,
                    const struct descriptor *file)
{
    const struct process *process = file->process;
    const struct socket_entry *socket = NULL;
    struct socket_entry wanted = {.inode = (uint32_t)file->inode};
    if (file->has_stat && S_ISSOCK(file->mode))
        socket = VEC_SEARCH(&context->sockets, &wanted, compare_inodes);
    AUTO_BUFFER struct buffer name = {0};
    if (socket)
        describe_socket(&name, &context->sockets, socket);
    else
        buffer_add_text(&name, text_after(file->name, "anon_inode:") ?: file->name);

    uid_t uid = accounts_uid(&context->accounts, process->host_uid);
    dev_t device = S_ISCHR(file->mode) || S_ISBLK(file->mode) ? file->special_device : file->device;
    bool has_size = S_ISREG(file->mode) || S_ISDIR(file->mode);
    struct short_text number;
    struct short_text device_text = short_text_of("%u,%u", major(device), minor(device));
    struct short_text use = use_of(file, table->out->json ? "" : " ");
    struct value inode = file->has_stat ? value_uint(file->inode) : UNKNOWN_VALUE;
    struct value size = has_size ? value_uint(file->size) : NO_VALUE;
    struct value node = inode;
    if (socket && (socket->kind == SOCKET_TCP || socket->kind == SOCKET_UDP))
        node = value_text(socket->kind == SOCKET_TCP ? "TCP" : "UDP");
    table_add(table, (struct value[]){
                         value_text(process->stat.comm),
                         value_int(process->pid),
                         value_int(process->host_pid),
                         value_text(accounts_user_label(&context->accounts, uid, &number)),
                         file->fd >= 0 ? value_int(file->fd) : NO_VALUE,
                         value_text(use.text),
                         value_text(type_of(file, socket)),
                         file->has_stat ? value_text(device_text.text) : UNKNOWN_VALUE,
                         file->has_stat ? size : UNKNOWN_VALUE,
                         file->has_stat ? value_uint(file->links) : UNKNOWN_VALUE,
                         inode,
                         node,
                         value_text(buffer_text(&name)),
                         file->has_stat ? value_bool(has_size && file->links == 0) : UNKNOWN_VALUE,
                         value_figure(process->open_files),
                         value_figure(process->open_files_limit),
                     });
}

static void print_counts(struct output *out, const struct process_list *processes)
{
    static const struct column counts[] = {
        {.header = "COMMAND"},
        {.header = "PID", .right = true},
        {.header = "OPEN", .right = true},
        {.header = "LIMIT", .right = true},
        {0},
    };
    output_newline(out);
    struct table table;
    table_begin(&table, out, NULL, counts);
    VEC_FOREACH (process, processes)
        table_add(&table, (struct value[]){value_text(process->stat.comm), value_int(process->pid),
                                           value_figure(process->open_files),
                                           value_figure(process->open_files_limit)});
    table_end(&table);
}

static void read_sockets(struct invocation *call, struct context *context)
{
    struct error err = {0};
    struct socket_query query = {.kinds = ALL_SOCKETS, .states = ALL_SOCKET_STATES};
    if (target_read_sockets(call->target, &query, &context->sockets, &err) < 0)
        output_explain_unknown(call->out, "sockets have no addresses: %s", err.message);
    VEC_SORT(&context->sockets, compare_inodes);
}

static int parse_selection(struct invocation *call, struct context *context, struct pid_list *pids)
{
    int result = 0;
    VEC_FOREACH (option, &call->options)
        if (option->key == 'p')
            result = result ?: argument_pids(call, "-p", option->value, pids);
    const char *operand = operand_at(call, 0);
    if (result < 0 || !operand)
        return result;
    const char *count = text_after(operand, "+L");
    if (!count || (*count && parse_u64(count, &context->links_below) < 0))
        return usage_error(call, "'%s' is not supported; +L1 lists deleted files", operand);
    context->shows_links = true;
    return 0;
}

static int run(struct invocation *call)
{
    AUTO(context_free) struct context context = {0};
    AUTO(pid_list_free) struct pid_list pids = {0};
    AUTO_PROCESSES struct process_list processes = {0};
    AUTO(descriptor_list_free) struct descriptor_list files = {0};
    int result = parse_selection(call, &context, &pids)
                     ?: processes_collect(call->target, PROCESS_STATUS | PROCESS_OPEN_FILES,
                                          &processes, call->err);
    if (pids.count > 0)
        processes_keep_only(&processes, &pids);
    if (result == 0 && processes.count == 0)
        return error_set(call->err, STATUS_FAILED, "%s has no such live process; `ps` lists them",
                         call->target->container.name);
    result = result ?: descriptors_collect(call->target, &processes, &files, call->err);
    if (result < 0)
        return result;
    if (files.unread && files.count == 0)
        return error_system(call->err, files.unread_reason, "cannot read /proc/%d/fd",
                            files.unread->host_pid);
    if (files.unread)
        output_explain_unknown(call->out, "cannot read all of PID %d's files: %s",
                               files.unread->pid, strerror(-files.unread_reason));
    accounts_load_or_warn(call->target, &context.accounts);
    if (!context.links_below)
        read_sockets(call, &context);

    struct column shown[ARRAY_LENGTH(columns)];
    memcpy(shown, columns, sizeof(columns));
    if (!context.shows_links)
        shown[LINKS_COLUMN].header = NULL;
    struct table table;
    table_begin(&table, call->out, NULL, shown);
    table.gap = 1;
    table.never_cut = true;
    VEC_FOREACH (file, &files)
        if (!context.links_below ||
            (file->has_stat && file->name[0] == '/' && file->links < context.links_below))
            add_row(&table, &context, file);
    table_end(&table);
    if (!call->out->json && !context.links_below)
        print_counts(call->out, &processes);
    return target_check_alive(call->target, call->err);
}

DEFINE_APPLET(lsof) = {
    .name = "lsof",
    .group = GROUP_PROC,
    .summary = "its open files, sockets and pipes",
    .operands = "[+L1]",
    .description = "+L1 lists only the files that were deleted and still take space. Otherwise a "
                   "second table gives each process's count beside its limit. Files that are only "
                   "mapped into memory are not listed.",
    .examples = EXAMPLES({"api lsof -p 1", "what PID 1 holds"},
                         {"api lsof +L1", "who holds a deleted file"}),
    .options =
        (const struct option_spec[]){
            {'p', NULL, "PIDS", "only these processes"},
            {'n', NULL, NULL, "no host names, as always"},
            {'P', NULL, NULL, "no port names, as always"},
            {0},
        },
    .columns = columns,
    .max_operands = 1,
    .namespaces = CLONE_NEWNET,
    .uses = INSPECT_CAPABILITIES,
    .run = run,
};
