#include "unwind/job.h"

#include "base/alloc.h"
#include "base/reply.h"
#include "unwind/spaces.h"

struct snapshots {
    VEC_OF(struct snapshot);
};

struct answer {
    struct task_sink sink; /* first, so that it leads back here */
    struct space *space;
    struct intern_pool texts, known_stacks;
    struct wire_tables tables;
};

static uint32_t text_number(struct answer *answer, const char *text)
{
    return text ? 1 + intern(&answer->texts, text, MIN(strlen(text), FRAME_TEXT_MAX)) : 0;
}

/* Most threads of a pool, and most goroutines, have the same stack as another. */
static uint32_t stack_number(struct answer *answer, const struct walk *walk)
{
    size_t first = answer->tables.frames.count;
    VEC_FOREACH (walked, walk) {
        const struct frame *frame = &walked->frame;
        VEC_PUSH(&answer->tables.frames,
                 {frame->address, text_number(answer, frame->function),
                  text_number(answer, frame->file), text_number(answer, frame->language),
                  text_number(answer, frame->binary), text_number(answer, frame->build_id),
                  frame->line, frame->is_inlined, frame->is_guessed, frame->is_unnamed, 0});
    }
    bool is_cut = walk->is_cut || walk->count == 0;
    /* One byte of a frame more tells a cut stack from the same one whole. */
    VEC_ADD(&answer->tables.frames);
    uint32_t number = intern(&answer->known_stacks, &answer->tables.frames.items[first],
                             walk->count * sizeof(struct wire_frame) + is_cut);
    bool is_new = number == answer->tables.stacks.count;
    answer->tables.frames.count = is_new ? first + walk->count : first;
    if (is_new)
        VEC_PUSH(&answer->tables.stacks, {first, walk->count, is_cut});
    return number;
}

static void add_entry(struct task_sink *sink, uint64_t id, const struct thread_label *label,
                      const struct walk *walk)
{
    struct answer *answer = (struct answer *)sink;
    if (answer->tables.entries.count == TASKS_MAX)
        return space_note_problem(answer->space, "only its first %d tasks are listed", TASKS_MAX);
    VEC_PUSH(&answer->tables.entries,
             {id, stack_number(answer, walk), text_number(answer, label->name),
              text_number(answer, label->state), text_number(answer, label->waits_for),
              label->holder, label->turns});
}

static void unwind_thread(struct answer *answer, const struct snapshot *thread, bool wants_label)
{
    struct space *space = answer->space;
    if (thread->capture_kind == CAPTURE_LOADED_FILES)
        space_adopt_files(space, thread);
    const struct walk start = {.space = space, .snapshot = thread, .registers = thread->registers};
    AUTO(walk_free) struct walk walk = start;
    walk_run(&walk);
    /* It may have ended in code that is newer than the maps. */
    if (walk.is_cut && space_remap(space)) {
        walk_free(&walk);
        walk = start;
        walk_run(&walk);
    }
    struct thread_label label = {0};
    VEC_FOREACH (attachment, &space->languages)
        if (wants_label && attachment->language->label_thread)
            attachment->language->label_thread(attachment->state, thread, &label);
    add_entry(&answer->sink, 0, &label, &walk);
}

/* The capture is copied, since a field is not aligned. */
static void take_snapshots(struct reply_reader *reader, struct snapshots *threads)
{
    for (struct snapshot thread; REPLY_TAKE(reader, &thread);) {
        thread.stack = reply_take_items(reader, 1, &thread.stack_size);
        const char *capture = reply_take_items(reader, 1, &thread.capture_size);
        thread.capture = memcpy(xcalloc(1, thread.capture_size + 1), capture, thread.capture_size);
        VEC_PUSH(threads, thread);
    }
}

static void add_reports(struct answer *answer, unsigned flags, struct buffer *reply)
{
    struct space *space = answer->space;
    struct reply_head head = {0};
    struct {
        VEC_OF(struct runtime_report);
    } reports = {0};
    VEC_FOREACH (attachment, &space->languages) {
        const struct language *language = attachment->language;
        struct runtime_report *report = VEC_ADD(&reports);
        *stpncpy(report->language, language->name, sizeof(report->language) - 1) = '\0';
        if (language->describe)
            language->describe(attachment->state, report);
        if (language->measure && (flags & JOB_MEASURE))
            language->measure(attachment->state, report);
        struct capture_plan plan = {0};
        if (language->plan_capture && language->plan_capture(attachment->state, &plan))
            head.plan = plan;
        head.caveat = head.caveat ?: text_number(answer, language->caveat);
        head.has_tasks |= language->list_tasks != NULL;
    }
    head.problem = text_number(answer, *space->problem ? space->problem : NULL);
    REPLY_ADD(reply, &head);
    REPLY_ADD_VEC(reply, &reports);
    VEC_FREE(&reports);
}

void job_answer(struct spaces *all, const struct buffer *request, struct buffer *reply)
{
    struct reply_reader reader = {.reply = request};
    struct job_head job = {0};
    struct snapshots threads = {0};
    REPLY_TAKE(&reader, &job);
    take_snapshots(&reader, &threads);
    struct answer answer = {{add_entry, job.task_limit},
                            .space = spaces_enter(all, &job.image, job.inner_pid)};
    answer.space->wants_exact_addresses = job.flags & JOB_DUMP;
    if (job.flags & JOB_TASKS) {
        VEC_FOREACH (attachment, &answer.space->languages)
            if (attachment->language->list_tasks)
                attachment->language->list_tasks(attachment->state, threads.items, threads.count,
                                                 &answer.sink);
    } else {
        VEC_FOREACH (thread, &threads)
            unwind_thread(&answer, thread, job.flags & JOB_DUMP);
    }

    add_reports(&answer, job.flags, reply);
    REPLY_ADD_VEC(reply, &answer.tables.frames);
    REPLY_ADD_VEC(reply, &answer.tables.stacks);
    REPLY_ADD_VEC(reply, &answer.tables.entries);
    VEC_FOREACH (text, &answer.texts)
        reply_add_text(reply, text->bytes);

    VEC_FOREACH (thread, &threads)
        free((void *)thread->capture);
    VEC_FREE(&threads);
    VEC_FREE(&answer.tables.frames);
    VEC_FREE(&answer.tables.stacks);
    VEC_FREE(&answer.tables.entries);
    intern_free(&answer.texts);
    intern_free(&answer.known_stacks);
}
