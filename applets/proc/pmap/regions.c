#include "applets/proc/pmap/regions.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"

static bool parse_heading(const char *line, struct region *region)
{
    int name_at = 0;
    *region = (struct region){0};
    /* NOLINTNEXTLINE(cert-err34-c): the kernel's numbers fit. */
    sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %*u%n", &region->start,
           &region->end, region->permissions, &region->offset, &region->major, &region->minor,
           &name_at);
    region->name = line + name_at + strspn(line + name_at, " ");
    return name_at > 0 && region->start <= region->end && strlen(region->permissions) == 4;
}

static void add_size(const char *line, const char *key, struct figure *sum)
{
    const char *number = text_after(line, key);
    if (number)
        *sum = figure_add(figure_or_zero(*sum),
                          figure_scale(figure_parse(number + strspn(number, " ")), KIB, 1));
}

void regions_parse(char *text, struct region_list *regions)
{
    struct region *last = NULL;
    for (char *line; (line = text_next_line(&text));) {
        struct region region;
        if (parse_heading(line, &region)) {
            last = VEC_ADD(regions);
            *last = region;
        } else if (last) {
            add_size(line, "Rss:", &last->rss_bytes);
            add_size(line, "Shared_Dirty:", &last->dirty_bytes);
            add_size(line, "Private_Dirty:", &last->dirty_bytes);
            add_size(line, "Swap:", &last->swap_bytes);
        }
    }
}

void region_list_free(struct region_list *regions)
{
    VEC_FREE(regions);
}
