#include "unit.h"

#include <linux/inet_diag.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <sys/socket.h>

#include "kernel/net/socket_figures.h"

/* An older kernel's structs are shorter. */
UNIT_TEST(socket_figures_come_only_from_the_bytes_that_are_there)
{
    uint64_t seed = 7;
    for (int round = 0; round < PROPERTY_ROUNDS; round++) {
        uint32_t words[80];
        for (size_t i = 0; i < ARRAY_LENGTH(words); i++)
            words[i] = i + 1;
        size_t count = 1 + random_below(&seed, ARRAY_LENGTH(words));
        uint32_t client = 1 + random_below(&seed, ARRAY_LENGTH(words));
        AUTO_BUFFER struct buffer bytes = {0};
        attribute_append(&bytes, INET_DIAG_SKMEMINFO, words, count * sizeof(*words));
        attribute_append(&bytes, UNIX_DIAG_ICONS, words, count * sizeof(*words));
        struct attributes attributes = {(const void *)bytes.data, (int)bytes.length};
        struct socket_figures figures = socket_figures_of(AF_INET, attributes);
        assert_false(figures.has_tcp_info);
        assert_figure(figures.drops, count > SK_MEMINFO_DROPS ? SK_MEMINFO_DROPS + 1 : 0);
        assert_figure(socket_figures_of(AF_UNIX, attributes).first_waiting, 1);
        assert_int_equal(socket_has_waiting_client(attributes, client), client <= count);
    }
}
