/* ip -d link: the settings of the kinds of device that container networks are built from. */
#include "applets/net/ip/view.h"

#include <linux/if_bridge.h>

#include "base/text.h"
#include "output/record.h"

enum style_of_setting {
    NUMBER,
    SWITCH, /* on or off */
    HEX,
    TIMER, /* in hundredths of a second */
    PORT,  /* in network order */
    MAC,
    BRIDGE_ID,
    IPV4,
    IPV6,
    DEVICE,
    CHOICE,
    MULTI_BIT, /* one bit of a struct br_boolopt_multi */
};

struct setting {
    int attribute;
    enum style_of_setting style;
    const char *label;
    const char *key; /* NULL if it is the label, and empty if JSON lacks it */
    const struct named *choices;
    unsigned bit;
};

#define SETTING(attribute_, style_, ...)                                                           \
    {                                                                                              \
        .attribute = attribute_, .style = style_, .label = __VA_ARGS__                             \
    }

static const struct named vlan_protocols[] = {{0x8100, "802.1Q"}, {0x88a8, "802.1ad"}, {0}};
static const struct named port_states[] = {{0, "disabled"},   {1, "listening"}, {2, "learning"},
                                           {3, "forwarding"}, {4, "blocking"},  {0}};
static const struct named macvlan_modes[] = {{1, "private"},  {2, "vepa"},    {4, "bridge"},
                                             {8, "passthru"}, {16, "source"}, {0}};
static const struct named ipvlan_modes[] = {{0, "l2"}, {1, "l3"}, {2, "l3s"}, {0}};
static const struct named tun_types[] = {{1, "tun"}, {2, "tap"}, {0}};

static const struct setting bridge[] = {
    SETTING(IFLA_BR_FORWARD_DELAY, NUMBER, "forward_delay"),
    SETTING(IFLA_BR_HELLO_TIME, NUMBER, "hello_time"),
    SETTING(IFLA_BR_MAX_AGE, NUMBER, "max_age"),
    SETTING(IFLA_BR_AGEING_TIME, NUMBER, "ageing_time"),
    SETTING(IFLA_BR_STP_STATE, NUMBER, "stp_state"),
    SETTING(IFLA_BR_PRIORITY, NUMBER, "priority"),
    SETTING(IFLA_BR_VLAN_FILTERING, NUMBER, "vlan_filtering"),
    SETTING(IFLA_BR_VLAN_PROTOCOL, PORT, "vlan_protocol", .choices = vlan_protocols),
    SETTING(IFLA_BR_BRIDGE_ID, BRIDGE_ID, "bridge_id"),
    SETTING(IFLA_BR_ROOT_ID, BRIDGE_ID, "designated_root", "root_id"),
    SETTING(IFLA_BR_ROOT_PORT, NUMBER, "root_port"),
    SETTING(IFLA_BR_ROOT_PATH_COST, NUMBER, "root_path_cost"),
    SETTING(IFLA_BR_TOPOLOGY_CHANGE, NUMBER, "topology_change"),
    SETTING(IFLA_BR_TOPOLOGY_CHANGE_DETECTED, NUMBER, "topology_change_detected"),
    SETTING(IFLA_BR_HELLO_TIMER, TIMER, "hello_timer"),
    SETTING(IFLA_BR_TCN_TIMER, TIMER, "tcn_timer"),
    SETTING(IFLA_BR_TOPOLOGY_CHANGE_TIMER, TIMER, "topology_change_timer"),
    SETTING(IFLA_BR_GC_TIMER, TIMER, "gc_timer"),
    SETTING(IFLA_BR_VLAN_DEFAULT_PVID, NUMBER, "vlan_default_pvid"),
    SETTING(IFLA_BR_VLAN_STATS_ENABLED, NUMBER, "vlan_stats_enabled"),
    SETTING(IFLA_BR_VLAN_STATS_PER_PORT, NUMBER, "vlan_stats_per_port"),
    SETTING(IFLA_BR_GROUP_FWD_MASK, HEX, "group_fwd_mask"),
    SETTING(IFLA_BR_GROUP_ADDR, MAC, "group_address", "group_addr"),
    SETTING(IFLA_BR_MCAST_SNOOPING, NUMBER, "mcast_snooping"),
    SETTING(IFLA_BR_MULTI_BOOLOPT, MULTI_BIT, "no_linklocal_learn", .bit = BR_BOOLOPT_NO_LL_LEARN),
    SETTING(IFLA_BR_MULTI_BOOLOPT, MULTI_BIT, "mcast_vlan_snooping",
            .bit = BR_BOOLOPT_MCAST_VLAN_SNOOPING),
    SETTING(IFLA_BR_MCAST_ROUTER, NUMBER, "mcast_router"),
    SETTING(IFLA_BR_MCAST_QUERY_USE_IFADDR, NUMBER, "mcast_query_use_ifaddr"),
    SETTING(IFLA_BR_MCAST_QUERIER, NUMBER, "mcast_querier"),
    SETTING(IFLA_BR_MCAST_HASH_ELASTICITY, NUMBER, "mcast_hash_elasticity"),
    SETTING(IFLA_BR_MCAST_HASH_MAX, NUMBER, "mcast_hash_max"),
    SETTING(IFLA_BR_MCAST_LAST_MEMBER_CNT, NUMBER, "mcast_last_member_count",
            "mcast_last_member_cnt"),
    SETTING(IFLA_BR_MCAST_STARTUP_QUERY_CNT, NUMBER, "mcast_startup_query_count",
            "mcast_startup_query_cnt"),
    SETTING(IFLA_BR_MCAST_LAST_MEMBER_INTVL, NUMBER, "mcast_last_member_interval",
            "mcast_last_member_intvl"),
    SETTING(IFLA_BR_MCAST_MEMBERSHIP_INTVL, NUMBER, "mcast_membership_interval",
            "mcast_membership_intvl"),
    SETTING(IFLA_BR_MCAST_QUERIER_INTVL, NUMBER, "mcast_querier_interval", "mcast_querier_intvl"),
    SETTING(IFLA_BR_MCAST_QUERY_INTVL, NUMBER, "mcast_query_interval", "mcast_query_intvl"),
    SETTING(IFLA_BR_MCAST_QUERY_RESPONSE_INTVL, NUMBER, "mcast_query_response_interval",
            "mcast_query_response_intvl"),
    SETTING(IFLA_BR_MCAST_STARTUP_QUERY_INTVL, NUMBER, "mcast_startup_query_interval",
            "mcast_startup_query_intvl"),
    SETTING(IFLA_BR_MCAST_STATS_ENABLED, NUMBER, "mcast_stats_enabled"),
    SETTING(IFLA_BR_MCAST_IGMP_VERSION, NUMBER, "mcast_igmp_version"),
    SETTING(IFLA_BR_MCAST_MLD_VERSION, NUMBER, "mcast_mld_version"),
    SETTING(IFLA_BR_NF_CALL_IPTABLES, NUMBER, "nf_call_iptables"),
    SETTING(IFLA_BR_NF_CALL_IP6TABLES, NUMBER, "nf_call_ip6tables"),
    SETTING(IFLA_BR_NF_CALL_ARPTABLES, NUMBER, "nf_call_arptables"),
    {0},
};

static const struct setting bridge_port[] = {
    SETTING(IFLA_BRPORT_STATE, CHOICE, "state", .choices = port_states),
    SETTING(IFLA_BRPORT_PRIORITY, NUMBER, "priority"),
    SETTING(IFLA_BRPORT_COST, NUMBER, "cost"),
    SETTING(IFLA_BRPORT_MODE, SWITCH, "hairpin"),
    SETTING(IFLA_BRPORT_GUARD, SWITCH, "guard"),
    SETTING(IFLA_BRPORT_PROTECT, SWITCH, "root_block"),
    SETTING(IFLA_BRPORT_FAST_LEAVE, SWITCH, "fastleave"),
    SETTING(IFLA_BRPORT_LEARNING, SWITCH, "learning"),
    SETTING(IFLA_BRPORT_UNICAST_FLOOD, SWITCH, "flood"),
    SETTING(IFLA_BRPORT_ID, HEX, "port_id", "id"),
    SETTING(IFLA_BRPORT_NO, HEX, "port_no", "no"),
    SETTING(IFLA_BRPORT_DESIGNATED_PORT, NUMBER, "designated_port"),
    SETTING(IFLA_BRPORT_DESIGNATED_COST, NUMBER, "designated_cost"),
    SETTING(IFLA_BRPORT_BRIDGE_ID, BRIDGE_ID, "designated_bridge", "bridge_id"),
    SETTING(IFLA_BRPORT_ROOT_ID, BRIDGE_ID, "designated_root", "root_id"),
    SETTING(IFLA_BRPORT_HOLD_TIMER, TIMER, "hold_timer"),
    SETTING(IFLA_BRPORT_MESSAGE_AGE_TIMER, TIMER, "message_age_timer"),
    SETTING(IFLA_BRPORT_FORWARD_DELAY_TIMER, TIMER, "forward_delay_timer"),
    SETTING(IFLA_BRPORT_TOPOLOGY_CHANGE_ACK, NUMBER, "topology_change_ack"),
    SETTING(IFLA_BRPORT_CONFIG_PENDING, NUMBER, "config_pending"),
    SETTING(IFLA_BRPORT_PROXYARP, SWITCH, "proxy_arp"),
    SETTING(IFLA_BRPORT_PROXYARP_WIFI, SWITCH, "proxy_arp_wifi"),
    SETTING(IFLA_BRPORT_MULTICAST_ROUTER, NUMBER, "mcast_router", "multicast_router"),
    SETTING(IFLA_BRPORT_FAST_LEAVE, SWITCH, "mcast_fast_leave", ""),
    SETTING(IFLA_BRPORT_MCAST_FLOOD, SWITCH, "mcast_flood"),
    SETTING(IFLA_BRPORT_BCAST_FLOOD, SWITCH, "bcast_flood"),
    SETTING(IFLA_BRPORT_MCAST_TO_UCAST, SWITCH, "mcast_to_unicast"),
    SETTING(IFLA_BRPORT_NEIGH_SUPPRESS, SWITCH, "neigh_suppress"),
    SETTING(IFLA_BRPORT_GROUP_FWD_MASK, HEX, "group_fwd_mask"),
    SETTING(IFLA_BRPORT_VLAN_TUNNEL, SWITCH, "vlan_tunnel"),
    SETTING(IFLA_BRPORT_ISOLATED, SWITCH, "isolated"),
    SETTING(IFLA_BRPORT_LOCKED, SWITCH, "locked"),
    {0},
};

static const struct setting macvlan[] = {
    SETTING(IFLA_MACVLAN_MODE, CHOICE, "mode", .choices = macvlan_modes),
    SETTING(IFLA_MACVLAN_BC_QUEUE_LEN, NUMBER, "bcqueuelen"),
    SETTING(IFLA_MACVLAN_BC_QUEUE_LEN_USED, NUMBER, "usedbcqueuelen"),
    {0},
};

static const struct setting ipvlan[] = {
    SETTING(IFLA_IPVLAN_MODE, CHOICE, "mode", .choices = ipvlan_modes),
    {0},
};

static const struct setting vlan[] = {
    SETTING(IFLA_VLAN_PROTOCOL, PORT, "protocol", .choices = vlan_protocols),
    SETTING(IFLA_VLAN_ID, NUMBER, "id"),
    {0},
};

static const struct setting vxlan[] = {
    SETTING(IFLA_VXLAN_ID, NUMBER, "id"),
    SETTING(IFLA_VXLAN_GROUP, IPV4, "remote"),
    SETTING(IFLA_VXLAN_GROUP6, IPV6, "remote", "remote6"),
    SETTING(IFLA_VXLAN_LOCAL, IPV4, "local"),
    SETTING(IFLA_VXLAN_LOCAL6, IPV6, "local", "local6"),
    SETTING(IFLA_VXLAN_LINK, DEVICE, "dev", "link"),
    SETTING(IFLA_VXLAN_PORT, PORT, "dstport", "port"),
    SETTING(IFLA_VXLAN_AGEING, NUMBER, "ageing"),
    {0},
};

static const struct setting tun[] = {
    SETTING(IFLA_TUN_TYPE, CHOICE, "type", .choices = tun_types),
    SETTING(IFLA_TUN_PI, SWITCH, "pi"),
    SETTING(IFLA_TUN_VNET_HDR, SWITCH, "vnet_hdr"),
    SETTING(IFLA_TUN_PERSIST, SWITCH, "persist"),
    {0},
};

static const struct setting *settings_of(const char *kind)
{
    static const struct {
        const char *kind;
        const struct setting *settings;
    } kinds[] = {
        {"bridge", bridge},   {"bridge_slave", bridge_port},
        {"macvlan", macvlan}, {"macvtap", macvlan},
        {"ipvlan", ipvlan},   {"vlan", vlan},
        {"vxlan", vxlan},     {"tun", tun},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(kinds); i++)
        if (text_equal(kinds[i].kind, kind))
            return kinds[i].settings;
    return NULL;
}

static struct short_text bridge_id_text(struct attributes data, int attribute)
{
    struct ifla_bridge_id id;
    attribute_copy(data, attribute, &id, sizeof(id));
    return short_text_of("%02x%02x.%x:%x:%x:%x:%x:%x", id.prio[0], id.prio[1], id.addr[0],
                         id.addr[1], id.addr[2], id.addr[3], id.addr[4], id.addr[5]);
}

static void write_setting(struct ip_view *view, const struct setting *setting,
                          struct attributes data)
{
    const char *label = setting->label;
    const char *key = !setting->key ? label : *setting->key ? setting->key : NULL;
    uint64_t number = attribute_or_zero(data, setting->attribute);
    struct br_boolopt_multi bits;
    switch (setting->style) {
    case PORT:
        number = ntohs(number);
        __attribute__((fallthrough));
    case NUMBER:
    case CHOICE:
        if (setting->choices)
            ip_word(view, key, label, ip_name_of(setting->choices, number).text);
        else
            ip_number(view, key, label, number);
        break;
    case SWITCH:
        ip_field(view, key, label, number ? "on" : "off", value_bool(number));
        break;
    case HEX:
        ip_word(view, key, label, short_text_of("%#x", (unsigned)number).text);
        break;
    case TIMER:
        ip_field(view, key, label, short_text_of("%7.2f", number / 100.0).text,
                 value_real(number / 100.0));
        break;
    case MAC:
        ip_word(view, key, label, ip_hardware_address(data, setting->attribute, 0).text);
        break;
    case BRIDGE_ID:
        ip_word(view, key, label, bridge_id_text(data, setting->attribute).text);
        break;
    case IPV4:
    case IPV6:
        ip_address_from(view, key, label, data, setting->attribute,
                        setting->style == IPV4 ? AF_INET : AF_INET6);
        break;
    case DEVICE:
        ip_word(view, key, label, link_name(&view->links, number).text);
        break;
    case MULTI_BIT:
        attribute_copy(data, setting->attribute, &bits, sizeof(bits));
        if (bits.optmask >> setting->bit & 1)
            ip_number(view, key, label, bits.optval >> setting->bit & 1);
        break;
    }
}

static void write_kind(struct ip_view *view, const char *kind, const char *key,
                       struct attributes data)
{
    const struct setting *setting = settings_of(kind);
    ip_break(view, "    ");
    output_text(view->out, "%s ", kind);
    if (!setting || !data.first)
        return;
    record_begin_object(view->out, key);
    for (; setting->attribute; setting++)
        if (attribute_size(data, setting->attribute) >= 0)
            write_setting(view, setting, data);
    record_end(view->out);
}

void ip_write_link_settings(struct ip_view *view, const struct link *link)
{
    struct attributes info = attributes_nested(link->attributes, IFLA_LINKINFO);
    const char *kind = link_kind(link);
    const char *master_kind = attribute_text(info, IFLA_INFO_SLAVE_KIND);
    if (!info.first)
        return;
    record_begin_object(view->out, "linkinfo");
    ip_word(view, "info_kind", NULL, kind);
    if (kind)
        write_kind(view, kind, "info_data", attributes_nested(info, IFLA_INFO_DATA));
    ip_word(view, "info_slave_kind", NULL, master_kind);
    if (master_kind)
        write_kind(view, short_text_of("%s_slave", master_kind).text, "info_slave_data",
                   attributes_nested(info, IFLA_INFO_SLAVE_DATA));
    record_end(view->out);
}
