#include "cli/applet.h"

#include "base/text.h"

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

/* What habit types. They are not aliases, since these applets do not take those tools' flags. */
static const struct {
    const char *applet;
    const char *tools;
} counterparts[] = {
    {"sh", "bash ash"},       {"ss", "netstat"},      {"ip", "ifconfig route arp"},
    {"nslookup", "dig host"}, {"capture", "tcpdump"}, {"nc", "telnet netcat"},
    {"findmnt", "mount"},     {"info", "inspect"},    {"top", "stats htop"},
};

void applet_list_near(const struct applet_set *applets, const char *name, struct buffer *near)
{
    for (size_t i = 0; i < ARRAY_LENGTH(counterparts); i++) {
        if (text_list_has(counterparts[i].tools, " ", name) &&
            applet_find(applets, counterparts[i].applet)) {
            buffer_join(near, ", ", counterparts[i].applet);
            return;
        }
    }
    VEC_FOREACH (applet, applets)
        if (text_is_near(name, (*applet)->name))
            buffer_join(near, ", ", (*applet)->name);
}

int applet_fail_unknown(const struct applet_set *applets, const char *name, struct error *err)
{
    AUTO_BUFFER struct buffer near = {0};
    applet_list_near(applets, name, &near);
    if (near.length > 0)
        return error_set(err, STATUS_USAGE, "no applet is named '%s'; did you mean %s?", name,
                         near.data);
    return error_set(err, STATUS_USAGE, "no applet is named '%s'; `cgdbg --help` lists them", name);
}
