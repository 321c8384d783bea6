#include "collect/logs/seek.h"

#define BISECTED_TO_BYTES (64 * KIB)
#define FIRST_WINDOW_BYTES (64 * KIB)

enum {
    WINDOW_GROWTH = 4,
    /* The first line of each stream in a window may have begun before it. */
    DOUBTFUL_LINES = 2,
};

int log_read_on(struct log_cursor *cursor, struct log_lines *lines)
{
    struct log_entry entry;
    int result = 0;
    for (bool has_entry = true; has_entry && result == 0 && !lines->is_past_end;) {
        result = log_cursor_next(cursor, &entry);
        /* Damage ahead of the lines that were asked for is of no concern. */
        has_entry = result > 0;
        if (lines->to_skip == 0 && (!has_entry || entry.time_nsec >= lines->selection.since_nsec))
            lines->damaged += cursor->damaged;
        cursor->damaged = 0;
        if (has_entry)
            result = log_lines_add(lines, &entry);
    }
    return result;
}

int log_read_from(const struct log_files *files, enum log_format format, bool last_is_whole,
                  struct log_position start, struct log_cursor *cursor, struct log_lines *lines)
{
    int result = 0;
    lines->to_skip = start.lines_to_skip;
    for (size_t i = start.file; i < files->count && result == 0 && !lines->is_past_end; i++) {
        log_cursor_open(cursor, &files->items[i], format, i == start.file ? start.offset : 0);
        cursor->is_whole = i + 1 < files->count || last_is_whole;
        result = log_read_on(cursor, lines);
    }
    return result;
}

/* A place a little ahead of the first entry with that time or a later one. */
static struct log_position find_time(const struct log_files *files, enum log_format format,
                                     uint64_t time_nsec)
{
    struct log_position found = {.file = files->count - 1};
    for (; found.file > 0; found.file--) {
        uint64_t first = log_time_at(&files->items[found.file], format, 0);
        if (first && first < time_nsec)
            break;
    }
    const struct log_file *file = &files->items[found.file];
    for (uint64_t end = file->is_compressed ? 0 : file->size;
         end - found.offset > BISECTED_TO_BYTES;) {
        uint64_t middle = found.offset + (end - found.offset) / 2;
        uint64_t time = log_time_at(file, format, middle);
        if (time && time < time_nsec)
            found.offset = middle;
        else
            end = middle;
    }
    return found;
}

/* A compressed file can be read only from its start. */
static struct log_position step_back(const struct log_files *files, struct log_position from,
                                     uint64_t bytes)
{
    while (bytes > from.offset && from.file > 0) {
        bytes -= from.offset;
        from.offset = files->items[--from.file].size;
    }
    from.offset -= files->items[from.file].is_compressed ? from.offset : MIN(bytes, from.offset);
    return from;
}

int log_seek(const struct log_files *files, enum log_format format, bool last_is_whole,
             struct log_selection selection, struct log_position *start)
{
    struct log_position earliest = {0};
    if (selection.since_nsec > LOG_DISORDER_NSEC)
        earliest = find_time(files, format, selection.since_nsec - LOG_DISORDER_NSEC);
    *start = earliest;
    if (selection.tail == LOG_ALL)
        return 0;
    struct log_position end = {files->count - 1, files->items[files->count - 1].size, 0};
    if (selection.until_nsec != LOG_ALL)
        end = find_time(files, format, selection.until_nsec);
    for (uint64_t window = FIRST_WINDOW_BYTES;; window *= WINDOW_GROWTH) {
        *start = step_back(files, end, window);
        bool is_earliest =
            (COMPARE(start->file, earliest.file) ?: COMPARE(start->offset, earliest.offset)) <= 0;
        if (is_earliest)
            *start = earliest;
        AUTO_CURSOR struct log_cursor cursor = {0};
        AUTO(log_lines_free) struct log_lines counted = {.selection = selection};
        int result = log_read_from(files, format, last_is_whole, *start, &cursor, &counted);
        if (last_is_whole)
            log_lines_finish(&counted);
        start->lines_to_skip = counted.count - MIN(counted.count, selection.tail);
        if (result < 0 || is_earliest || start->lines_to_skip >= DOUBTFUL_LINES)
            return result;
    }
}
