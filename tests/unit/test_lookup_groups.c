#include "unit.h"

#include <arpa/nameser.h>

#include "base/alloc.h"
#include "evidence/lookup_tally.h"
#include "trace/probes/dns/dns.h"

static void answer(struct lookup_tally *tally, const char *name, uint16_t type, bool is_found)
{
    struct ip_address address = {AF_INET, {10, 0, 0, 2}};
    struct dns_event event = {.name = name, .type = type, .rcode = is_found ? 0 : ns_r_nxdomain};
    event.addresses = (struct address_list){&address, is_found && type == ns_t_a, 1};
    lookup_tally_add(tally, &event);
}

/* The name may itself end in a search domain, as a full Kubernetes name does. */
UNIT_TEST(the_forms_of_a_name_are_one_lookup_wherever_the_search_ends)
{
    static const char *const domains[] = {"shop.svc.test", "svc.test", "test"};
    static const char *const endings[] = {"", ".example", ".svc.test", ".shop.svc.test"};
    AUTO(string_list_free) struct string_list search = {0};
    AUTO_BUFFER struct buffer label = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(domains); i++)
        string_list_add(&search, domains[i]);
    uint64_t seed = 53;
    for (int round = 0; round < PROPERTY_ROUNDS; round++) {
        random_text(&seed, "abc-", 8, &label);
        AUTO_FREE char *name = xasprintf("x%s%s", buffer_text(&label),
                                         endings[random_below(&seed, ARRAY_LENGTH(endings))]);
        size_t forms = search.count + 1, misses = random_below(&seed, forms + 1);
        AUTO(lookup_tally_free) struct lookup_tally tally = {0};
        for (size_t i = 0; i < MIN(misses + 1, forms); i++) {
            AUTO_FREE char *form =
                i < ARRAY_LENGTH(domains) ? xasprintf("%s.%s", name, domains[i]) : xstrdup(name);
            answer(&tally, form, ns_t_a, i == misses);
            answer(&tally, form, ns_t_aaaa, i == misses);
        }
        struct outgoing_evidence evidence = {0};
        lookup_tally_group(&tally, &search, &evidence);
        assert_int_equal(evidence.lookups.count, misses > 0);
        VEC_FOREACH (lookup, &evidence.lookups) {
            assert_string_equal(lookup->name, name);
            assert_int_equal(lookup->found_as != NULL, misses < forms);
            assert_figure(lookup->failed_forms, misses);
        }
        fields_free(outgoing_evidence_fields(), &evidence);
    }
}
