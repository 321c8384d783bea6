#include "sample/cgroup_label.h"

#include "base/buffer.h"
#include "base/text.h"

enum {
    POD_UID_MIN = 32,
    ID_LENGTH = 64,
    SHORT_ID_LENGTH = 12,
};

static const char HEX[] = "0123456789abcdef";

/* The kubelet writes podUID, or kubepods-QOS-podUID.slice; Podman, machine-libpod_pod_ID.slice. */
static bool is_pod(const char *path)
{
    const char *name = basename(path);
    const char *within = strstr(name, "-pod");
    const char *uid = within ? within + strlen("-pod") : text_after(name, "pod");
    return (uid && strspn(uid, "0123456789abcdef-_") >= POD_UID_MIN) ||
           (strstr(name, "libpod_pod_") && text_ends_with(name, ".slice"));
}

struct short_text cgroup_label(const char *path)
{
    if (is_pod(path))
        return short_text_of("pod");
    const char *name = *basename(path) ? basename(path) : path;
    AUTO_BUFFER struct buffer label = {0};
    while (*name) {
        size_t digits = strspn(name, HEX);
        buffer_add(&label, name, digits == ID_LENGTH ? SHORT_ID_LENGTH : MAX(digits, 1));
        name += MAX(digits, 1);
    }
    /* The end tells one slice from another, since each name starts with its parent's. */
    size_t room = sizeof(struct short_text) - 1;
    if (label.length <= room)
        return short_text_of("%s", buffer_text(&label));
    return short_text_of("...%s", label.data + label.length - room + strlen("..."));
}

struct short_text cgroup_label_from(const char *path, const char *own)
{
    return own && path_is_within(path, own) ? short_text_of("container") : cgroup_label(path);
}

struct short_text cgroup_phrase(const char *path)
{
    return is_pod(path) ? short_text_of("its pod") : cgroup_label(path);
}
