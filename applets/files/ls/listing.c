#include "applets/files/ls/listing.h"

#include <inttypes.h>
#include <sys/sysmacros.h>
#include <time.h>

#include "applets/files/common/describe.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "output/escape.h"

enum {
    USUAL_WIDTH = 80,
    COLUMN_GAP = 2,
};

enum cell {
    CELL_INODE,
    CELL_BLOCKS,
    CELL_MODE,
    CELL_LINKS,
    CELL_USER,
    CELL_GROUP,
    CELL_SIZE,
    CELL_TIME,
    CELL_COUNT,
};

struct printer {
    struct file_session *session;
    const struct listing_style *style;
    time_t now;
    int widths[CELL_COUNT];
    int major_width, minor_width;
};

struct cell_text {
    struct short_text own;
    const char *name; /* of an owner, which stands to the left and replaces `own` */
};

void listing_free(struct listing *listing)
{
    VEC_FOREACH (file, listing) {
        free(file->name);
        free(file->link);
    }
    VEC_FREE(listing);
}

static int width_of(const char *text)
{
    AUTO_BUFFER struct buffer escaped = {0};
    escape_text(&escaped, text, strlen(text));
    return (int)text_width(escaped.data, escaped.length);
}

static struct short_text number(uint64_t value)
{
    return short_text_of("%" PRIu64, value);
}

static struct short_text format_blocks(const struct listing_style *style, uint64_t bytes)
{
    return style->human ? format_size_up(bytes) : number(divide_up(bytes, KIB));
}

static struct short_text format_time(const struct printer *printer, struct timespec time)
{
    return printer->style->full_time ? format_full_time(time)
                                     : format_short_time(time, printer->now);
}

static bool is_device(const struct stat *status)
{
    return S_ISCHR(status->st_mode) || S_ISBLK(status->st_mode);
}

static struct short_text format_size(const struct printer *printer, const struct stat *status)
{
    if (is_device(status))
        return short_text_of("%*u, %*u", printer->major_width, major(status->st_rdev),
                             printer->minor_width, minor(status->st_rdev));
    return printer->style->human ? format_size_up((uint64_t)status->st_size)
                                 : number((uint64_t)status->st_size);
}

static bool has_cell(const struct listing_style *style, enum cell cell)
{
    if (cell == CELL_INODE || cell == CELL_BLOCKS)
        return cell == CELL_INODE ? style->inodes : style->blocks;
    return style->layout == LISTING_LONG && !(cell == CELL_USER && style->hide_user) &&
           !(cell == CELL_GROUP && style->hide_group);
}

static struct cell_text cell_of(const struct printer *printer, const struct listed_file *file,
                                enum cell cell)
{
    const struct stat *status = &file->status;
    if (file->is_unknown)
        return (struct cell_text){.own = {"?"}, .name = cell == CELL_MODE ? "??????????" : NULL};
    if (cell == CELL_USER || cell == CELL_GROUP) {
        struct file_owner owner = file_owner_of(printer->session, status);
        const char *name = cell == CELL_USER ? owner.user : owner.group;
        return (struct cell_text){number(cell == CELL_USER ? owner.uid : owner.gid),
                                  printer->style->numeric ? NULL : name};
    }
    return (struct cell_text){.own = cell == CELL_INODE ? number(status->st_ino)
                                     : cell == CELL_BLOCKS
                                         ? format_blocks(printer->style, file_disk_bytes(status))
                                     : cell == CELL_MODE  ? format_mode(status->st_mode)
                                     : cell == CELL_LINKS ? number(status->st_nlink)
                                     : cell == CELL_SIZE  ? format_size(printer, status)
                                                          : format_time(printer, file->time)};
}

static void measure(struct printer *printer, const struct listing *listing)
{
    VEC_FOREACH (file, listing) {
        dev_t device = is_device(&file->status) ? file->status.st_rdev : 0;
        printer->major_width = MAX(printer->major_width, width_of(number(major(device)).text));
        printer->minor_width = MAX(printer->minor_width, width_of(number(minor(device)).text));
    }
    printer->widths[CELL_TIME] = (int)strlen("Jan 31 12:00");
    for (enum cell cell = 0; cell < CELL_TIME; cell++) {
        for (size_t i = 0; i < listing->count && has_cell(printer->style, cell); i++) {
            struct cell_text text = cell_of(printer, &listing->items[i], cell);
            int width = width_of(text.name ?: text.own.text);
            printer->widths[cell] = MAX(printer->widths[cell], width);
        }
    }
}

static const char *mark_of(const struct listing_style *style, mode_t mode)
{
    if (S_ISDIR(mode) && (style->classify || style->mark_folders))
        return "/";
    if (!style->classify)
        return "";
    if (S_ISREG(mode))
        return mode & (S_IXUSR | S_IXGRP | S_IXOTH) ? "*" : "";
    return S_ISLNK(mode) ? "@" : S_ISFIFO(mode) ? "|" : S_ISSOCK(mode) ? "=" : "";
}

static void print_name(struct output *out, const struct listed_file *file)
{
    mode_t mode = file->status.st_mode;
    enum style style = S_ISDIR(mode)    ? STYLE_ACCENT
                       : S_ISLNK(mode)  ? STYLE_BOLD
                       : !S_ISREG(mode) ? STYLE_WARNING
                       : mode & S_IXUSR ? STYLE_GOOD
                                        : STYLE_PLAIN;
    if (style != STYLE_PLAIN)
        output_style(out, style);
    output_text(out, "%s", file->name);
    if (style != STYLE_PLAIN)
        output_style(out, STYLE_PLAIN);
}

static void print_file(const struct printer *printer, const struct listed_file *file)
{
    const struct listing_style *style = printer->style;
    struct output *out = printer->session->out;
    for (enum cell cell = 0; cell < CELL_COUNT; cell++) {
        if (!has_cell(style, cell))
            continue;
        struct cell_text text = cell_of(printer, file, cell);
        int width = printer->widths[cell];
        output_padded(out, text.name ? -width : width, text.name ?: text.own.text);
        output_text(out, " ");
    }
    print_name(out, file);
    if (style->layout == LISTING_LONG && file->link)
        output_text(out, " -> %s%s", file->link, mark_of(style, file->link_mode));
    else
        output_text(out, "%s", mark_of(style, file->status.st_mode));
}

static int widest(const int *widths, size_t count)
{
    int most = 0;
    for (size_t i = 0; i < count; i++)
        most = MAX(most, widths[i]);
    return most;
}

/* The fewest rows at which the columns, filled downwards, fit the line. */
static size_t count_rows(const int *widths, size_t count, size_t line_width)
{
    for (size_t columns = MIN(count, line_width / (1 + COLUMN_GAP)); columns > 1; columns--) {
        size_t rows = divide_up(count, columns);
        size_t used = 0;
        for (size_t top = 0; top < count; top += rows)
            used += (size_t)widest(widths + top, MIN(rows, count - top)) + COLUMN_GAP;
        if (used - COLUMN_GAP < line_width)
            return rows;
    }
    return count;
}

static void print_columns(const struct printer *printer, const struct listing *listing,
                          size_t count)
{
    struct output *out = printer->session->out;
    AUTO_FREE int *widths = xcalloc(count, sizeof(*widths));
    AUTO_FREE int *column_widths = xcalloc(count, sizeof(*column_widths));
    for (size_t i = 0; i < count; i++) {
        const struct listed_file *file = &listing->items[i];
        widths[i] = width_of(file->name) + width_of(mark_of(printer->style, file->status.st_mode));
        for (enum cell cell = 0; cell < CELL_COUNT; cell++)
            widths[i] += has_cell(printer->style, cell) ? printer->widths[cell] + 1 : 0;
    }
    size_t rows = count_rows(widths, count, output_width(out) ?: USUAL_WIDTH);
    for (size_t top = 0; top < count; top += rows)
        column_widths[top / rows] = widest(widths + top, MIN(rows, count - top));
    for (size_t row = 0; row < rows; row++) {
        for (size_t i = row; i < count; i += rows) {
            print_file(printer, &listing->items[i]);
            if (i + rows < count)
                output_padded(out, column_widths[i / rows] - widths[i] + COLUMN_GAP, "");
        }
        output_newline(out);
    }
}

void listing_print_total(struct output *out, const struct listing_style *style,
                         const struct listing *listing)
{
    uint64_t bytes = 0;
    VEC_FOREACH (file, listing)
        bytes += file_disk_bytes(&file->status);
    if (style->layout == LISTING_LONG || style->blocks)
        output_line(out, "total %s", format_blocks(style, bytes).text);
}

void listing_print(struct file_session *session, const struct listing_style *style,
                   const struct listing *listing, size_t count)
{
    /* Not time(), whose coarse clock can lag behind a file that was just written. */
    struct printer printer = {
        .session = session, .style = style, .now = (time_t)(realtime_usec() / USEC_PER_SEC)};
    measure(&printer, listing);
    if (style->layout == LISTING_COLUMNS && count > 0) {
        print_columns(&printer, listing, count);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        print_file(&printer, &listing->items[i]);
        output_newline(session->out);
    }
}
