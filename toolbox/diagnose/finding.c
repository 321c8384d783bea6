#include "diagnose/finding.h"

#include "base/alloc.h"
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
        free(finding->advice);
        free(finding->next);
        string_list_free(&finding->quotes);
    }
    VEC_FREE(findings);
}

char *with_quoted_word(const char *arguments, const char *word)
{
    static const char harmless[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.:/@+=,";
    struct buffer command = {0};
    buffer_printf(&command, "%s ", arguments);
    /* A container chooses its paths and any user a name, and root will paste this into a shell. */
    if (word[strspn(word, harmless)] == '\0') {
        buffer_add_text(&command, word);
    } else {
        buffer_add_char(&command, '\'');
        for (const char *at = word; *at; at++) {
            if (*at == '\'')
                buffer_add_text(&command, "'\\'");
            buffer_add_char(&command, *at);
        }
        buffer_add_char(&command, '\'');
    }
    return buffer_take(&command);
}

char *next_command(const char *name, const char *arguments)
{
    AUTO_FREE char *start = with_quoted_word(name[0] == '-' ? "cgdbg -t" : "cgdbg", name);
    return xasprintf("%s %s", start, arguments);
}
