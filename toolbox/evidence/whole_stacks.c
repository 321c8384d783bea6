#include "evidence/whole_stacks.h"

#include "base/alloc.h"
#include "trace/dump/dump.h"
#include "trace/probes/stacks/profile.h"

#define KEPT_BYTES_MAX MIB /* of each dump and each profile */

enum {
    MEMBERS_NAMED = 6
};

/* A program chooses its functions' names, and could put a separator in one. */
static void add_name(struct buffer *text, const char *name)
{
    for (const char *at = name; *at; at++)
        buffer_add_char(text, *at == '\n' || *at == '\t' ? ' ' : *at);
}

static const char *mark_at_end(const struct stack *stack)
{
    if (!stack->is_cut && stack->depth <= KEPT_FRAMES_MAX)
        return NULL;
    return stack->depth ? CUT_MARK : UNKNOWN_FRAME;
}

static char *list_frames(const struct stack *stack)
{
    struct buffer text = {0};
    size_t first_guess = stack_first_guess(stack);
    for (size_t i = 0; i < MIN(stack->depth, KEPT_FRAMES_MAX); i++) {
        const struct frame *frame = &stack->frames[i];
        buffer_add_text(&text, i == first_guess ? GUESS_MARK "\n" : "");
        add_name(&text, frame->function);
        if (frame->file) {
            buffer_add_char(&text, '\t');
            add_name(&text, frame->file);
        }
        if (frame->file && frame->line)
            buffer_printf(&text, ":%u", frame->line);
        buffer_add_char(&text, '\n');
    }
    buffer_add_text(&text, mark_at_end(stack) ?: "");
    return buffer_take(&text);
}

struct tally {
    const struct stack *stack;
    const struct thread_label *label;
    const struct thread_wait *wait; /* NULL for goroutines */
    size_t count, order;
    struct buffer members;
};

struct tallies {
    VEC_OF(struct tally);
    struct intern_pool keys;
};

/* The dump keeps one copy of equal texts and of equal stacks. */
static struct tally *count_in(struct tallies *tallies, struct tally like, const void *process)
{
    uintptr_t key[] = {(uintptr_t)process,
                       (uintptr_t)like.stack,
                       (uintptr_t)like.label->state,
                       (uintptr_t)like.label->waits_for,
                       like.wait ? (uintptr_t)like.wait->system_call : 0,
                       like.wait ? (uintptr_t)like.wait->thread.stat.state : 0};
    like.order = intern(&tallies->keys, key, sizeof(key));
    if (like.order == tallies->count)
        VEC_PUSH(tallies, like);
    tallies->items[like.order].count++;
    return &tallies->items[like.order];
}

static int compare_tallies(const void *left, const void *right)
{
    const struct tally *a = left, *b = right;
    return COMPARE(b->count, a->count) ?: COMPARE(a->order, b->order);
}

static char *describe_state(const struct tally *tally)
{
    struct buffer text = {0};
    if (tally->wait)
        buffer_printf(&text, "state %c", tally->wait->thread.stat.state);
    if (tally->wait && tally->wait->system_call && *tally->wait->system_call)
        buffer_printf(&text, ", in %s", tally->wait->system_call);
    if (tally->label->state)
        buffer_join(&text, ", ", tally->label->state);
    return buffer_take(&text);
}

static void count_all(const struct thread_dump *dump, struct tallies *tallies)
{
    VEC_FOREACH (thread, dump) {
        const struct thread_wait *wait = &thread->wait;
        if (wait->is_gone)
            continue;
        const struct stack *stack = thread->is_settled ? thread->stack : NULL;
        struct tally *tally =
            count_in(tallies, (struct tally){stack, &thread->label, .wait = wait}, NULL);
        if (tally->count <= MEMBERS_NAMED)
            buffer_printf(&tally->members, "%s%d/%d (%s)", tally->count > 1 ? ", " : "",
                          wait->process->pid, wait->thread.tid,
                          thread->label.name ?: wait->thread.stat.comm);
    }
    VEC_FOREACH (task, &dump->tasks) {
        struct tally *tally =
            count_in(tallies, (struct tally){task->unwound.stack, .label = &task->unwound.label},
                     task->process);
        if (tally->count == 1)
            buffer_printf(&tally->members, "in PID %d", task->process->pid);
    }
}

void keep_thread_groups(const struct thread_dump *dump, struct thread_groups *kept)
{
    struct tallies tallies = {0};
    count_all(dump, &tallies);
    VEC_SORT(&tallies, compare_tallies);
    size_t bytes = 0;
    VEC_FOREACH (tally, &tallies) {
        if (tally->wait && tally->count > MEMBERS_NAMED)
            buffer_printf(&tally->members, " and %zu more", tally->count - MEMBERS_NAMED);
        if (bytes < KEPT_BYTES_MAX) {
            char *frames = tally->stack ? list_frames(tally->stack) : NULL;
            bytes += sizeof(struct thread_group) + tally->members.length + strlen(frames ?: "");
            VEC_PUSH(&kept->groups, {.count = figure_of(tally->count),
                                     .are_goroutines = figure_of(!tally->wait),
                                     .members = buffer_take(&tally->members),
                                     .state = describe_state(tally),
                                     .waits_for = copy_of(tally->label->waits_for),
                                     .frames = frames});
        }
        buffer_free(&tally->members);
    }
    kept->left_out = figure_of(tallies.count - kept->groups.count);
    intern_free(&tallies.keys);
    VEC_FREE(&tallies);
}

static void fold(const struct named_stack *stack, struct buffer *text)
{
    const struct stack *user = stack->user;
    buffer_set_length(text, 0);
    add_name(text, *stack->comm ? stack->comm : "?");
    if (!user)
        return;
    if (mark_at_end(user))
        buffer_join(text, "\n", mark_at_end(user));
    size_t first_guess = stack_first_guess(user);
    for (size_t i = MIN(user->depth, KEPT_FRAMES_MAX); i-- > 0;) {
        buffer_add_char(text, '\n');
        add_name(text, user->frames[i].function);
        buffer_add_text(text, i == first_guess ? "\n" GUESS_MARK : "");
    }
}

void keep_folded_stacks(const struct stack_profile *profile, struct folded_stacks *kept)
{
    AUTO(intern_free) struct intern_pool texts = {0};
    AUTO_BUFFER struct buffer text = {0};
    kept->left_out_weight = figure_of(0);
    VEC_FOREACH (stack, profile) {
        fold(stack, &text);
        if (texts.total_bytes >= KEPT_BYTES_MAX &&
            intern_find(&texts, text.data, text.length) < 0) {
            kept->left_out_weight.value += stack->weight;
            continue;
        }
        uint32_t number = intern(&texts, text.data, text.length);
        if (number == kept->stacks.count)
            VEC_PUSH(&kept->stacks, {xstrdup(text.data), figure_of(0)});
        kept->stacks.items[number].weight.value += stack->weight;
    }
}
