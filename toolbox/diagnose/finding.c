#include "diagnose/finding.h"

#include "base/buffer.h"

const char *severity_name(enum severity severity)
{
    static const char *const names[] = {"critical", "warning", "info"};
    return names[severity];
}

void finding_list_free(struct finding_list *findings)
{
    VEC_FOREACH (finding, findings) {
        free(finding->summary);
        free(finding->evidence);
        free(finding->next);
    }
    VEC_FREE(findings);
}

char *next_command(const char *name, const char *arguments)
{
    static const char harmless[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.:/@+=,";
    struct buffer command = {0};
    buffer_add_text(&command, name[0] == '-' ? "cgdbg -t " : "cgdbg ");
    /* Any user can name a rootless container, and root will paste this line into a shell. */
    if (name[strspn(name, harmless)] == '\0') {
        buffer_add_text(&command, name);
    } else {
        buffer_add_char(&command, '\'');
        for (const char *at = name; *at; at++) {
            if (*at == '\'')
                buffer_add_text(&command, "'\\'");
            buffer_add_char(&command, *at);
        }
        buffer_add_char(&command, '\'');
    }
    buffer_printf(&command, " %s", arguments);
    return buffer_take(&command);
}
