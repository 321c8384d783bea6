#include "kernel/net/traffic.h"

#include <string.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"

enum net_dev_field {
    RECEIVED_BYTES = 0,
    RECEIVED_PACKETS = 1,
    RECEIVED_DROPS = 3,
    SENT_BYTES = 8,
    SENT_PACKETS = 9,
    SENT_DROPS = 11,
    FIELDS_NEEDED,
};

struct traffic traffic_parse(const char *net_dev)
{
    AUTO_FREE char *copy = xstrdup(net_dev);
    char *cursor = copy;
    uint64_t sums[FIELDS_NEEDED] = {0};
    size_t interfaces = 0;
    for (char *line; (line = text_next_line(&cursor));) {
        /* The kernel allows no colon in an interface's name, and the headers have none. */
        char *colon = strchr(line, ':');
        if (!colon)
            continue;
        *colon = '\0';
        interfaces++;
        if (text_equal(line + strspn(line, " "), "lo"))
            continue;
        const char *numbers = colon + 1;
        for (size_t i = 0; i < FIELDS_NEEDED; i++) {
            uint64_t number;
            if (scan_u64(&numbers, &number) < 0)
                return (struct traffic){0};
            sums[i] += number;
        }
    }
    if (interfaces == 0)
        return (struct traffic){0};
    return (struct traffic){
        .received_bytes = figure_of(sums[RECEIVED_BYTES]),
        .sent_bytes = figure_of(sums[SENT_BYTES]),
        .received_packets = figure_of(sums[RECEIVED_PACKETS]),
        .sent_packets = figure_of(sums[SENT_PACKETS]),
        .drops = figure_of(sums[RECEIVED_DROPS] + sums[SENT_DROPS]),
    };
}
