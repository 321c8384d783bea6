#include "applets/files/ls/listing.h"

#include <ctype.h>
#include <inttypes.h>
#include <sys/sysmacros.h>
#include <time.h>

#include "applets/files/common/describe.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "output/escape.h"

enum {
    COLUMN_GAP = 2,
    COLUMN_WIDTH_MIN = 1 + COLUMN_GAP,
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

/* The caller frees it. What -q does not hide is escaped, as always. */
static char *shown_name(const struct listing_style *style, const char *name)
{
    char *shown = xstrdup(name);
    for (char *at = shown; style->hide_controls && *at; at++)
        *at = iscntrl((unsigned char)*at) ? '?' : *at;
    return shown;
}

static void print_name(struct output *out, const struct listed_file *file, const char *name)
{
    mode_t mode = file->status.st_mode;
    enum style style = S_ISDIR(mode)    ? STYLE_ACCENT
                       : S_ISLNK(mode)  ? STYLE_BOLD
                       : !S_ISREG(mode) ? STYLE_WARNING
                       : mode & S_IXUSR ? STYLE_GOOD
                                        : STYLE_PLAIN;
    if (style != STYLE_PLAIN)
        output_style(out, style);
    output_text(out, "%s", name);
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
        int width = style->layout == LISTING_COMMAS ? 0 : printer->widths[cell];
        output_padded(out, text.name ? -width : width, text.name ?: text.own.text);
        output_text(out, " ");
    }
    AUTO_FREE char *name = shown_name(style, file->name);
    AUTO_FREE char *link = shown_name(style, file->link ?: "");
    print_name(out, file, name);
    if (style->layout == LISTING_LONG && file->link)
        output_text(out, " -> %s%s", link, style->classify ? mark_of(style, file->link_mode) : "");
    else
        output_text(out, "%s", mark_of(style, file->status.st_mode));
}

static size_t file_width(const struct printer *printer, const struct listed_file *file)
{
    const struct listing_style *style = printer->style;
    AUTO_FREE char *name = shown_name(style, file->name);
    int width = width_of(name) + width_of(mark_of(style, file->status.st_mode));
    for (enum cell cell = 0; cell < CELL_COUNT; cell++)
        if (has_cell(style, cell))
            width += 1 + (style->layout == LISTING_COMMAS
                              ? width_of(cell_of(printer, file, cell).own.text)
                              : printer->widths[cell]);
    return (size_t)width;
}

struct grid {
    bool is_across;
    size_t count, columns, rows;
    size_t *widths;        /* of the files */
    size_t *column_widths; /* with the gap that follows */
};

/* Sets the grid up with that many columns, and returns whether they fit the line. */
static bool try_columns(struct grid *grid, size_t columns, size_t line_width)
{
    grid->columns = columns;
    grid->rows = divide_up(grid->count, columns);
    for (size_t column = 0; column < columns; column++)
        grid->column_widths[column] = COLUMN_WIDTH_MIN;
    size_t used = columns * COLUMN_WIDTH_MIN;
    for (size_t i = 0; i < grid->count; i++) {
        size_t column = grid->is_across ? i % columns : i / grid->rows;
        size_t width = grid->widths[i] + (column + 1 < columns ? COLUMN_GAP : 0);
        if (width <= grid->column_widths[column])
            continue;
        used += width - grid->column_widths[column];
        grid->column_widths[column] = width;
        if (used >= line_width)
            return false;
    }
    return true;
}

static void print_columns(const struct printer *printer, const struct listing *listing,
                          size_t count)
{
    struct output *out = printer->session->out;
    size_t line_width = printer->style->line_width ?: SIZE_MAX;
    AUTO_FREE size_t *widths = xcalloc(count, sizeof(*widths));
    AUTO_FREE size_t *column_widths = xcalloc(count, sizeof(*column_widths));
    for (size_t i = 0; i < count; i++)
        widths[i] = file_width(printer, &listing->items[i]);
    struct grid grid = {.is_across = printer->style->layout == LISTING_ACROSS,
                        .count = count,
                        .widths = widths,
                        .column_widths = column_widths};
    size_t columns = MIN(count, divide_up(line_width, COLUMN_WIDTH_MIN));
    while (!try_columns(&grid, columns, line_width) && columns > 1)
        columns--;
    size_t step = grid.is_across ? 1 : grid.rows;
    for (size_t row = 0; row < grid.rows; row++) {
        size_t i = grid.is_across ? row * columns : row;
        for (size_t column = 0; column < columns && i < count; column++, i += step) {
            print_file(printer, &listing->items[i]);
            if (column + 1 < columns && i + step < count)
                output_padded(out, (int)(column_widths[column] - widths[i]), "");
        }
        output_newline(out);
    }
}

static void print_with_commas(const struct printer *printer, const struct listing *listing,
                              size_t count)
{
    struct output *out = printer->session->out;
    size_t line_width = printer->style->line_width ?: SIZE_MAX;
    size_t used = 0;
    for (size_t i = 0; i < count; i++) {
        size_t width = file_width(printer, &listing->items[i]);
        if (i > 0 && used + strlen(", ") + width < line_width) {
            output_text(out, ", ");
            used += strlen(", ");
        } else if (i > 0) {
            output_line(out, ",");
            used = 0;
        }
        print_file(printer, &listing->items[i]);
        used += width;
    }
    output_newline(out);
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
    if (style->layout != LISTING_LINES && style->layout != LISTING_LONG && count > 0) {
        (style->layout == LISTING_COMMAS ? print_with_commas : print_columns)(&printer, listing,
                                                                              count);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        print_file(&printer, &listing->items[i]);
        output_newline(session->out);
    }
}
