#include "collect/logs/lines.h"

static int pass_on(struct log_lines *lines, const struct log_entry *line)
{
    lines->count += !line->is_partial;
    if (lines->to_skip == 0)
        return lines->take ? lines->take(lines->context, line) : 0;
    lines->to_skip -= !line->is_partial;
    return 0;
}

static int release(struct log_lines *lines, bool is_stderr, bool is_partial)
{
    struct unfinished_line *held = &lines->unfinished[is_stderr];
    int result = pass_on(lines, &(struct log_entry){held->time_nsec, is_stderr, is_partial,
                                                    buffer_text(&held->text), held->text.length});
    buffer_set_length(&held->text, 0);
    held->is_begun = is_partial;
    return result;
}

int log_lines_add(struct log_lines *lines, const struct log_entry *entry)
{
    const struct log_selection *selection = &lines->selection;
    struct unfinished_line *held = &lines->unfinished[entry->is_stderr];
    if (entry->time_nsec > selection->until_nsec) {
        lines->is_past_end = entry->time_nsec - selection->until_nsec > LOG_DISORDER_NSEC;
        return 0;
    }
    if (entry->time_nsec < selection->since_nsec)
        return 0;
    if (!held->is_begun && !entry->is_partial)
        return pass_on(lines, entry);
    if (!held->is_begun)
        held->time_nsec = entry->time_nsec;
    held->is_begun = true;
    if (lines->take)
        buffer_add(&held->text, entry->text, entry->length);
    return !entry->is_partial || held->text.length >= LOG_LINE_MAX
               ? release(lines, entry->is_stderr, entry->is_partial)
               : 0;
}

int log_lines_finish(struct log_lines *lines)
{
    bool is_stderr_first = lines->unfinished[1].time_nsec < lines->unfinished[0].time_nsec;
    int result = 0;
    for (int turn = 0; turn < 2 && result == 0; turn++)
        if (lines->unfinished[turn != is_stderr_first].is_begun)
            result = release(lines, turn != is_stderr_first, false);
    return result;
}

void log_lines_free(struct log_lines *lines)
{
    buffer_free(&lines->unfinished[0].text);
    buffer_free(&lines->unfinished[1].text);
}
