#include "diagnose/failures.h"
#include "diagnose/places.h"

static enum failure_weight explain(const struct inquiry *inquiry, const struct failed_call *failure,
                                   struct explanation *explanation)
{
    (void)inquiry;
    const struct place_facts *place =
        mount_has_option(&failure->second_place, "ro") ? &failure->second_place : &failure->place;
    AUTO_FREE char *mount = describe_mount(place);
    /* Writable as a mount, and yet read-only: the kernel does that after a disk error. */
    bool has_turned = mount_has_option(place, "rw") && place->filesystem_is_read_only.value;
    bool has_recovered = mount_has_option(place, "rw") && !has_turned;
    BECAUSE(explanation, "%s %s read-only", mount, has_recovered ? "was" : "is");
    if (place->mount_options)
        NOTE(explanation, "mountinfo: %s", place->mount_options);
    if (has_turned || has_recovered)
        ADVISE(explanation, "It was mounted writable, so look in the host's kernel log for a disk "
                            "error that made it read-only.");
    else if (text_equal(place->mount_point, "/"))
        ADVISE(explanation, "Mount a volume or a tmpfs where it writes, or turn off the read-only "
                            "root filesystem.");
    else
        ADVISE(explanation, "Mount it writable, or have the program write elsewhere.");
    return weigh_file_failure(failure);
}

static void check(const struct inquiry *inquiry)
{
    explain_failures(inquiry, TOPIC_READ_ONLY, explain);
}

DEFINE_RULE(read_only_mount) = {
    .code = "read_only_mount",
    .summary = "it keeps trying to write to a read-only mount",
    .order = 221,
    .needs = NEEDS(&evidence_failed_calls),
    .needs_window = true,
    .check = check,
};
