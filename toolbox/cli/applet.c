#include "cli/applet.h"

#include "base/text.h"
#include "cli/counterparts.h"

const struct applet *applet_find(const struct applet_set *applets, const char *name)
{
    VEC_FOREACH (applet, applets) {
        if (text_equal((*applet)->name, name))
            return *applet;
        for (const char *const *alias = (*applet)->aliases; alias && *alias; alias++)
            if (text_equal(*alias, name))
                return *applet;
    }
    return NULL;
}

void applet_list_near(const struct applet_set *applets, const char *name, struct buffer *near)
{
    VEC_FOREACH (applet, applets)
        if (text_is_near(name, (*applet)->name))
            buffer_join(near, ", ", (*applet)->name);
}

int applet_fail_unknown(const struct applet_set *applets, const char *name, struct error *err)
{
    if (counterpart_of(name))
        return error_set(err, STATUS_USAGE, "no applet is named '%s'; use `%s`", name,
                         counterpart_of(name));
    AUTO_BUFFER struct buffer near = {0};
    applet_list_near(applets, name, &near);
    if (near.length > 0)
        return error_set(err, STATUS_USAGE, "no applet is named '%s'; did you mean %s?", name,
                         near.data);
    return error_set(err, STATUS_USAGE, "no applet is named '%s'; `cgdbg --help` lists them", name);
}

bool applet_takes_target_first(const struct applet *applet)
{
    return applet->max_operands == 0 ||
           (applet->flags & (APPLET_TAKES_TARGET_FIRST | APPLET_NEEDS_TARGET));
}
