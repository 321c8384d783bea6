#include "applets/common/frames.h"

#include "output/record.h"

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

void print_unwind_notes(const struct unwind_notes *notes)
{
    VEC_FOREACH (line, &notes->lines)
        output_warn("%s", *line);
}
