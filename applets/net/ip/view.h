/*
 * What the objects of `ip` share. Each writes its fields once, through the functions here, which
 * give iproute2's text or its JSON.
 */
#pragma once

#include "cli/options.h"
#include "kernel/net/address.h"
#include "kernel/net/links.h"
#include "output/record.h"

struct ip_view {
    struct invocation *call;
    struct output *out;
    struct nl_sock *route;
    struct link_list links;
    const char *const *words; /* those not parsed yet; ends with NULL */

    int family;     /* from -4 or -6, else AF_UNSPEC */
    int statistics; /* how often -s was given */
    bool details;
    bool brief;
    bool one_line;
    bool space_comes_first; /* a rule's layout; all others put it after each field */
};

/* These parse the rest of the words, and write the answer. */
int ip_show_links(struct ip_view *view);
int ip_show_addresses(struct ip_view *view);
int ip_show_routes(struct ip_view *view);
int ip_get_route(struct ip_view *view);
int ip_show_neighbours(struct ip_view *view);
int ip_show_rules(struct ip_view *view);

/* Parsing. All fail with a usage error, except for a device that does not exist. */

/* Takes the next word if it is one of these, which spaces part. */
bool ip_take(struct ip_view *view, const char *spellings);
int ip_take_value(struct ip_view *view, const char **value);
int ip_take_device(struct ip_view *view, int *index);
/* "default" and "all" give one with no family and no bits. Any other sets the view's family. */
int ip_take_prefix(struct ip_view *view, struct ip_prefix *prefix);
/* Names the word that is next, and those that could have been. */
int ip_fail_word(struct ip_view *view, const char *expected);

/* A list of names ends with a zeroed one. */
struct named {
    unsigned number;
    const char *name;
};

extern const struct named ip_scopes[], ip_tables[], ip_protocols[], ip_route_types[];

/* The number itself where it has no name. */
struct short_text ip_name_of(const struct named *names, unsigned number);
int ip_take_named(struct ip_view *view, const struct named *names, int64_t *number);

/* Every object of one RTM_GET* type. The header starts with the family, as all of them do. */
int ip_dump(struct ip_view *view, int type, int family, size_t header_size,
            struct message_list *messages);
/* An address of that family; a zeroed one if the attribute is missing. */
struct ip_address ip_attribute_address(struct attributes attributes, int type, int family);
/* Whether `outer` holds all of `inner`. One with no family holds everything. */
bool ip_prefix_covers(const struct ip_prefix *outer, const struct ip_prefix *inner);

/* Writing. A NULL key leaves the field out of JSON, and a NULL label out of the text. */

/* "label text ", or "text " for an empty label. */
void ip_field(struct ip_view *view, const char *key, const char *label, const char *text,
              struct value value);
/* Writes nothing for a NULL text. */
void ip_word(struct ip_view *view, const char *key, const char *label, const char *text);
void ip_number(struct ip_view *view, const char *key, const char *label, uint64_t number);
/* These write nothing if the attribute is missing. */
void ip_number_from(struct ip_view *view, const char *key, const char *label,
                    struct attributes attributes, int type);
void ip_address_from(struct ip_view *view, const char *key, const char *label,
                     struct attributes attributes, int type, int family);
/* A bare word in the text, and that key in JSON. */
void ip_flag(struct ip_view *view, const char *name, struct value value);
/* The names of the bits that are set: words in the text, and an array in JSON. */
void ip_flag_list(struct ip_view *view, const char *key, const struct named *names, unsigned bits);
/* Goes on with the same object on a new line. */
void ip_break(struct ip_view *view, const char *indent);

struct hardware_text {
    char text[3 * 32 + 1];
};

/* "02:42:ac:11:00:02", or an IP address for a tunnel. Empty if the attribute is missing. */
struct hardware_text ip_hardware_address(struct attributes attributes, int type,
                                         unsigned link_type);

/* The parts of a link, for `ip link` and `ip address`. */
void ip_write_link_settings(struct ip_view *view, const struct link *link);
void ip_write_link_statistics(struct ip_view *view, const struct link *link);

struct link_selector {
    int index, master;
    const char *kind;
    bool only_up;
};

/* Takes one of `dev NAME`, `NAME`, `up`, `master NAME` and `type KIND`. */
int ip_take_link_selector(struct ip_view *view, struct link_selector *selector);
bool ip_link_is_selected(const struct link_selector *selector, const struct link *link);
/* As fields of the open object. In brief form, the line is left open. */
void ip_write_link(struct ip_view *view, const struct link *link, bool is_for_addresses);
