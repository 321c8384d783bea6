#include "trace/probes/syscalls/blocked.h"

#include <inttypes.h>

#include "base/file.h"
#include "base/text.h"
#include "base/worker.h"
#include "trace/probes/syscalls/signatures.h"

enum {
    READS_MAX = 64, /* at each end of a trace, since each costs a fork */
};

struct reading {
    const struct host *host;
    const struct syscall_event *event;
    size_t lengths[SYSCALL_ARGUMENTS];
    bool is_text[SYSCALL_ARGUMENTS];
};

static size_t length_to_read(const struct syscall_event *event, struct argument_plan how,
                             size_t slot)
{
    uint64_t next = event->request.arguments[(slot + 1) % SYSCALL_ARGUMENTS];
    if (how.is_output || !event->request.arguments[slot])
        return 0;
    switch (how.capture) {
    case TAKE_PATH:
        return SYSCALL_STRING_MAX;
    case TAKE_BYTES:
        return MIN(next, event->string_bytes);
    case TAKE_STRUCT:
        return how.size;
    case TAKE_ADDRESS:
        return MIN((uint32_t)next, SYSCALL_ADDRESS_BYTES);
    case TAKE_POLLS:
        return MIN((uint32_t)next, SYSCALL_WORDS_MAX) * sizeof(uint64_t);
    default:
        return 0;
    }
}

static bool is_still_in_call(int thread_fd, const struct syscall_request *request)
{
    AUTO_BUFFER struct buffer expected = {0};
    AUTO_BUFFER struct buffer found = {0};
    buffer_printf(&expected, "%d ", request->number);
    for (size_t slot = 0; slot < SYSCALL_ARGUMENTS; slot++)
        buffer_printf(&expected, "0x%" PRIx64 " ", (uint64_t)request->arguments[slot]);
    return file_read_record(thread_fd, "syscall", &found) == 0 &&
           text_after(buffer_text(&found), expected.data);
}

static int read_pieces(void *context, struct buffer *reply)
{
    const struct reading *reading = context;
    const struct syscall_event *event = reading->event;
    AUTO_CLOSE int thread =
        file_open(reading->host->proc_fd, short_text_of("%d", event->host_tid).text, O_PATH);
    AUTO_CLOSE int memory = thread < 0 ? thread : file_open(thread, "mem", O_RDONLY);
    if (memory < 0)
        return memory;
    for (size_t slot = 0; slot < SYSCALL_ARGUMENTS; slot++) {
        char bytes[SYSCALL_STRING_MAX];
        uint64_t address = event->request.arguments[slot];
        ssize_t length = pread(memory, bytes, MIN(reading->lengths[slot], sizeof(bytes)), address);
        const char *end = length > 0 ? memchr(bytes, '\0', length) : NULL;
        if (length <= 0 || (reading->is_text[slot] && !end))
            continue;
        struct syscall_piece piece = {address, reading->is_text[slot] ? end + 1 - bytes : length,
                                      slot};
        buffer_add(reply, &piece, sizeof(piece));
        buffer_add(reply, bytes, piece.length);
        buffer_repeat(reply, '\0',
                      SYSCALL_PIECE_BYTES(piece.length) - sizeof(piece) - piece.length);
    }
    return is_still_in_call(thread, &event->request) ? 0 : -ESRCH;
}

void blocked_call_read_memory(const struct host *host, struct syscall_event *event,
                              struct buffer *pieces)
{
    static enum syscall_progress end_of_trace;
    static unsigned reads_left;
    if (event->progress != end_of_trace)
        reads_left = READS_MAX;
    end_of_trace = event->progress;

    const struct syscall_signature *signature =
        syscall_signature_of(event->request.number, event->request.abi);
    struct reading reading = {host, event, {0}, {0}};
    bool has_inputs = false;
    for (size_t slot = 0; signature && slot < signature->count; slot++) {
        struct argument_plan how = signature->arguments[slot]->plan;
        reading.lengths[slot] = length_to_read(event, how, slot);
        reading.is_text[slot] = how.capture == TAKE_PATH;
        has_inputs |= reading.lengths[slot] > 0;
    }
    if (!has_inputs || reads_left == 0)
        return;
    AUTO_BUFFER struct buffer reply = {0};
    int result =
        worker_run_one(read_pieces, &reading, MIN(host->timeout_usec, USEC_PER_SEC), &reply);
    reads_left = result == -ETIME ? 0 : reads_left - 1;
    if (result < 0)
        return;
    buffer_add(pieces, event->pieces, event->pieces_bytes);
    buffer_add(pieces, buffer_text(&reply), reply.length);
    event->pieces = pieces->data;
    event->pieces_bytes = pieces->length;
}
