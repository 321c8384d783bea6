#include "cli/setup/manual.h"

#include "cli/help.h"
#include "cli/options.h"

/* Starts on a new line. `\&` keeps a leading dot or quote from being taken for a request. */
static void write_text(struct output *out, const char *text)
{
    output_text(out, "\\&");
    for (const char *at = text; *at; at++) {
        size_t plain = strcspn(at, "\n\\-'`");
        if (plain > 0) {
            output_text(out, "%.*s", (int)plain, at);
            at += plain - 1;
        } else if (*at == '\n') {
            output_newline(out);
            output_line(out, ".sp");
            output_text(out, "\\&");
        } else {
            output_text(out, "\\%s",
                        *at == '\\'  ? "e"
                        : *at == '-' ? "-"
                        : *at == '`' ? "(ga"
                                     : "(aq");
        }
    }
    output_newline(out);
}

static void write_entry(struct output *out, const char *term, const char *text)
{
    output_line(out, ".TP");
    output_line(out, ".B");
    write_text(out, term + strspn(term, " "));
    write_text(out, text);
}

static void write_options(struct output *out, const struct option_spec *options)
{
    for (const struct option_spec *spec = options; spec && spec->key; spec++) {
        AUTO_BUFFER struct buffer term = {0};
        help_spell_option(spec, &term);
        if (spec->help)
            write_entry(out, term.data, spec->help);
    }
}

static void write_applet(struct output *out, const struct applet *applet)
{
    AUTO_BUFFER struct buffer usage = {0};
    buffer_add_text(&usage, applet->name);
    for (const char *const *alias = applet->aliases; alias && *alias; alias++)
        buffer_printf(&usage, ", %s", *alias);
    if (applet->operands)
        buffer_printf(&usage, " %s", applet->operands);
    output_line(out, ".SS");
    write_text(out, usage.data);
    write_text(out, applet->summary);
    if (applet->description) {
        output_line(out, ".PP");
        write_text(out, applet->description);
    }
    write_options(out, applet->options);
    for (const struct example *example = applet->examples; example && example->command; example++) {
        AUTO_BUFFER struct buffer command = {0};
        buffer_printf(&command, "cgdbg %s", example->command);
        write_entry(out, command.data, example->meaning ?: "");
    }
}

void manual_write(struct output *out, const struct applet_set *applets,
                  const struct option_spec *options)
{
    static const char *const head[] = {
        ".nh",
        ".ad l",
        ".SH NAME",
        "cgdbg \\- look into a container that has no shell",
        ".SH SYNOPSIS",
        ".B cgdbg",
        "[OPTIONS] [TARGET] APPLET [ARGS]",
        ".SH DESCRIPTION",
    };
    output_line(out, ".TH CGDBG 1 \"\" \"cgdbg %s\"", CGDBG_VERSION);
    for (size_t i = 0; i < sizeof(head) / sizeof(*head); i++)
        output_line(out, "%s", head[i]);
    write_text(out, help_introduction);
    output_line(out, ".SH OPTIONS");
    write_options(out, options);
    write_options(out, common_options);

    struct sorted_applets sorted = {0};
    help_sort_applets(applets, &sorted);
    for (size_t i = 0; i < sorted.count; i++) {
        if (i == 0 || sorted.items[i]->group != sorted.items[i - 1]->group)
            output_line(out, ".SH APPLETS: %s", help_group_heading(sorted.items[i]->group));
        write_applet(out, sorted.items[i]);
    }
    VEC_FREE(&sorted);

    output_line(out, ".SH EXIT STATUS");
    for (int status = 0; help_statuses[status]; status++) {
        output_line(out, ".TP");
        output_line(out, ".B %d", status);
        write_text(out, help_statuses[status]);
    }
    output_line(out, ".SH SEE ALSO");
    output_line(out, ".BR kubectl\\-cgdbg (1)");
}
