#include "applets/common/frames.h"

#include <inttypes.h>

#include "output/record.h"

enum {
    REPEATS_FOLDED = 3
};

void record_frames(struct output *out, const struct stack *stack)
{
    record_begin_array(out, "frames");
    for (size_t i = 0; stack && i < stack->depth; i++) {
        const struct frame *frame = &stack->frames[i];
        record_begin_object(out, NULL);
        record_field(out, "function", value_text(frame->function));
        record_field(out, "file", value_optional_text(frame->file));
        record_field(out, "line", frame->line ? value_uint(frame->line) : NO_VALUE);
        record_field(out, "language", value_text(frame->language));
        record_field(out, "binary", value_optional_text(frame->binary));
        record_field(out, "build_id", value_optional_text(frame->build_id));
        record_field(out, "address", frame->binary ? value_uint(frame->address) : NO_VALUE);
        record_field(out, "is_inlined", value_bool(frame->is_inlined));
        record_field(out, "is_guessed", value_bool(frame->is_guessed));
        record_end(out);
    }
    record_end(out);
    record_field(out, "is_cut", value_bool(stack && stack->is_cut));
}

/* The unwinder keeps one copy of equal texts. */
static bool is_same_place(const struct frame *a, const struct frame *b)
{
    return a->function == b->function && a->file == b->file && a->line == b->line &&
           a->is_guessed == b->is_guessed;
}

void print_frames(struct output *out, const struct stack *stack)
{
    size_t first_guess = stack_first_guess(stack);
    for (size_t i = 0; i < stack->depth; i++) {
        const struct frame *frame = &stack->frames[i];
        if (i == first_guess)
            output_line(out, "    %s", GUESS_MARK);
        output_text(out, "    %s", frame->function);
        output_style(out, STYLE_DIM);
        if (frame->file)
            output_text(out, "  %s", frame->file);
        if (frame->file && frame->line)
            output_text(out, ":%" PRIu32, frame->line);
        if (frame->is_inlined)
            output_text(out, "  (inlined)");
        size_t repeats = 0;
        while (i + repeats + 1 < stack->depth && is_same_place(frame, frame + repeats + 1))
            repeats++;
        if (repeats >= REPEATS_FOLDED) {
            output_text(out, "  (%zu times)", repeats + 1);
            i += repeats;
        }
        output_style(out, STYLE_PLAIN);
        output_newline(out);
    }
    if (stack->is_cut)
        output_line(out, "    %s", stack->depth ? CUT_MARK : UNKNOWN_FRAME);
}

void print_unwind_notes(const struct unwind_notes *notes)
{
    VEC_FOREACH (line, &notes->lines)
        output_warn("%s", *line);
}
