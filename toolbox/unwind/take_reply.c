/* The sandbox's reply, which is as hostile as the container, into stacks that the caller keeps. */
#include "base/alloc.h"
#include "base/reply.h"
#include "unwind/unwinder.h"

enum {
    RUNTIMES_MAX = 16
};

struct reply {
    struct unwinder *unwinder;
    struct reply_reader reader;
    struct wire_tables tables;
    struct {
        VEC_OF(const char *);
    } texts;
    struct {
        VEC_OF(const struct stack *);
    } kept_stacks;
};

static void reply_free(struct reply *reply)
{
    VEC_FREE(&reply->tables.frames);
    VEC_FREE(&reply->tables.stacks);
    VEC_FREE(&reply->tables.entries);
    VEC_FREE(&reply->texts);
    VEC_FREE(&reply->kept_stacks);
}

static const struct stack *keep_stack(struct unwinder *unwinder, const struct frame *frames,
                                      size_t depth, bool is_cut)
{
    struct stack stack;
    memset(&stack, 0, sizeof(stack));
    stack.frames = intern_copy(&unwinder->kept, frames, depth * sizeof(*frames));
    stack.depth = depth;
    stack.is_cut = is_cut;
    return intern_copy(&unwinder->kept, &stack, sizeof(stack));
}

const struct stack *unwinder_unknown_stack(struct unwinder *unwinder)
{
    return keep_stack(unwinder, NULL, 0, true);
}

static const char *text_at(struct reply *reply, uint32_t number)
{
    reply->reader.has_failed |= number > reply->texts.count;
    return number == 0 || reply->reader.has_failed ? NULL : reply->texts.items[number - 1];
}

static const struct stack *take_stack(struct reply *reply, const struct wire_stack *wire)
{
    reply->reader.has_failed |=
        wire->depth > FRAMES_MAX ||
        (size_t)wire->first_frame + wire->depth > reply->tables.frames.count;
    if (reply->reader.has_failed)
        return NULL;
    /* Member by member into zeroed memory, since the padding is part of what is compared. */
    AUTO_FREE struct frame *frames = xcalloc(wire->depth + 1, sizeof(*frames));
    for (size_t i = 0; i < wire->depth; i++) {
        const struct wire_frame *frame = &reply->tables.frames.items[wire->first_frame + i];
        frames[i].function = text_at(reply, frame->function);
        frames[i].file = text_at(reply, frame->file);
        frames[i].language = text_at(reply, frame->language);
        frames[i].binary = text_at(reply, frame->binary);
        frames[i].build_id = text_at(reply, frame->build_id);
        frames[i].address = frame->address;
        frames[i].line = frame->line;
        frames[i].is_inlined = frame->is_inlined;
        frames[i].is_guessed = frame->is_guessed;
        frames[i].is_unnamed = frame->is_unnamed;
        reply->reader.has_failed |= !frames[i].function || !frames[i].language;
    }
    return keep_stack(reply->unwinder, frames, wire->depth, wire->is_cut || wire->depth == 0);
}

static void check_figure(struct figure *figure)
{
    if (figure->state != FIGURE_KNOWN && figure->state != FIGURE_UNLIMITED)
        *figure = UNKNOWN_FIGURE;
}

static void check_report(struct runtime_report *report)
{
    report->language[sizeof(report->language) - 1] = '\0';
    report->version[sizeof(report->version) - 1] = '\0';
    report->problem[sizeof(report->problem) - 1] = '\0';
    struct figure *figures[] = {&report->heap_used_bytes, &report->heap_committed_bytes,
                                &report->heap_max_bytes,  &report->gc_count,
                                &report->gc_usec,         &report->uptime_usec,
                                &report->gomaxprocs};
    for (size_t i = 0; i < ARRAY_LENGTH(figures); i++)
        check_figure(figures[i]);
}

int unwinder_take_reply(struct unwinder *unwinder, const struct buffer *bytes,
                        struct unwind_result *result)
{
    AUTO(reply_free) struct reply reply = {.unwinder = unwinder, .reader.reply = bytes};
    struct reply_reader *reader = &reply.reader;
    struct reply_head head = {0};
    REPLY_TAKE(reader, &head);
    REPLY_TAKE_VEC(reader, &result->runtimes);
    REPLY_TAKE_VEC(reader, &reply.tables.frames);
    REPLY_TAKE_VEC(reader, &reply.tables.stacks);
    REPLY_TAKE_VEC(reader, &reply.tables.entries);
    reader->has_failed |= result->runtimes.count > RUNTIMES_MAX;
    VEC_FOREACH (report, &result->runtimes)
        check_report(report);
    while (!reader->has_failed && reader->offset < bytes->length) {
        const char *text = reply_take_text(reader);
        reader->has_failed |= !text || strlen(text) > FRAME_TEXT_MAX;
        if (!reader->has_failed)
            VEC_PUSH(&reply.texts, intern_text(&unwinder->kept, text));
        if (unwinder->kept.total_bytes > UNWINDER_KEPT_MAX_BYTES)
            return -EFBIG;
    }
    VEC_FOREACH (stack, &reply.tables.stacks) {
        VEC_PUSH(&reply.kept_stacks, take_stack(&reply, stack));
        if (unwinder->kept.total_bytes > UNWINDER_KEPT_MAX_BYTES)
            return -EFBIG;
    }
    VEC_FOREACH (entry, &reply.tables.entries) {
        if (entry->stack >= reply.kept_stacks.count)
            return -EBADMSG;
        VEC_PUSH(result, {entry->task_id,
                          reply.kept_stacks.items[entry->stack],
                          {text_at(&reply, entry->name), text_at(&reply, entry->state),
                           text_at(&reply, entry->waits_for), entry->holder, entry->turns}});
    }
    result->plan = head.plan;
    result->has_tasks = head.has_tasks;
    result->caveat = text_at(&reply, head.caveat);
    result->problem = text_at(&reply, head.problem);
    return reader->has_failed ? -EBADMSG : 0;
}
