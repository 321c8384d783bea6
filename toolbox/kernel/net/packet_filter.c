#include "kernel/net/packet_filter.h"

#include <arpa/nameser.h>
#include <linux/filter.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if_arp.h>

#include "base/error.h"

#define DOCKER_RESOLVER 0x7f00000b /* 127.0.0.11 */

/* Jumps name a label, and go to the next place where that label is put. */
enum label {
    NEXT,
    REJECT,
    MATCHED,
    OTHER_ADDRESS,
    OTHER_PROTOCOL,
    HAS_PORTS,
    READ_PORTS,
};

struct instruction {
    struct sock_filter code;
    enum label if_true, if_false;
};

struct program {
    VEC_OF(struct instruction);
};

static void put_label(struct program *program, enum label label)
{
    for (size_t i = 0; i < program->count; i++) {
        struct instruction *jump = &program->items[i];
        if (jump->if_true == label) {
            jump->code.jt = program->count - i - 1;
            jump->if_true = NEXT;
        }
        if (jump->if_false == label) {
            jump->code.jf = program->count - i - 1;
            jump->if_false = NEXT;
        }
    }
}

static void add(struct program *program, int code, uint32_t operand)
{
    VEC_PUSH(program, {.code = BPF_STMT(code, operand)});
}

static void branch(struct program *program, int test, uint32_t value, enum label if_true,
                   enum label if_false)
{
    VEC_PUSH(program, {BPF_STMT(BPF_JMP | test | BPF_K, value), if_true, if_false});
}

/* Offsets count from the network header, so one program serves every kind of link. */
static void load(struct program *program, int size, int offset)
{
    add(program, BPF_LD | size | BPF_ABS, SKF_NET_OFF + offset);
}

static void load_fact(struct program *program, int fact)
{
    add(program, BPF_LD | BPF_W | BPF_ABS, SKF_AD_OFF + fact);
}

static void match_address(struct program *program, const struct ip_prefix *prefix, int offset)
{
    for (int word = 0; word == 0 || 32 * word < prefix->bits; word++) {
        int bits = MIN(prefix->bits - 32 * word, 32);
        uint32_t mask = bits ? UINT32_MAX << (32 - bits) : 0;
        uint32_t value;
        memcpy(&value, prefix->address.bytes + 4 * word, sizeof(value));
        load(program, BPF_W, offset + 4 * word);
        add(program, BPF_ALU | BPF_AND | BPF_K, mask);
        branch(program, BPF_JEQ, ntohl(value) & mask,
               32 * (word + 1) < prefix->bits ? NEXT : MATCHED, OTHER_ADDRESS);
    }
    put_label(program, OTHER_ADDRESS);
}

static void match_ends(struct program *program, const struct ip_prefix *prefix, int ether_type,
                       int source, int destination)
{
    load_fact(program, SKF_AD_PROTOCOL);
    branch(program, BPF_JEQ, ether_type, NEXT, OTHER_PROTOCOL);
    match_address(program, prefix, source);
    match_address(program, prefix, destination);
    put_label(program, OTHER_PROTOCOL);
}

static void require_host(struct program *program, const struct ip_prefix *prefix)
{
    if (prefix->address.family == AF_INET) {
        match_ends(program, prefix, ETH_P_IP, 12, 16);
        match_ends(program, prefix, ETH_P_ARP, 14, 24);
    } else {
        match_ends(program, prefix, ETH_P_IPV6, 8, 24);
    }
    add(program, BPF_RET | BPF_K, 0);
    put_label(program, MATCHED);
}

static void require_protocol_with_ports(struct program *program, int offset)
{
    load(program, BPF_B, offset);
    branch(program, BPF_JEQ, IPPROTO_TCP, HAS_PORTS, NEXT);
    branch(program, BPF_JEQ, IPPROTO_UDP, HAS_PORTS, NEXT);
    branch(program, BPF_JEQ, IPPROTO_SCTP, HAS_PORTS, REJECT);
    put_label(program, HAS_PORTS);
}

static void require_port(struct program *program, int port)
{
    load_fact(program, SKF_AD_PROTOCOL);
    branch(program, BPF_JEQ, ETH_P_IP, NEXT, OTHER_PROTOCOL);
    require_protocol_with_ports(program, 9);
    /* Docker rewrites the port of a query to its resolver before a packet socket sees it. */
    if (port == NS_DEFAULTPORT) {
        load(program, BPF_W, 16);
        branch(program, BPF_JEQ, DOCKER_RESOLVER, MATCHED, NEXT);
    }
    add(program, BPF_LDX | BPF_B | BPF_MSH, SKF_NET_OFF);
    /* Only the first fragment has the ports. */
    load(program, BPF_H, 6);
    branch(program, BPF_JSET, 0x1fff, REJECT, READ_PORTS);

    put_label(program, OTHER_PROTOCOL);
    branch(program, BPF_JEQ, ETH_P_IPV6, NEXT, REJECT);
    require_protocol_with_ports(program, 6);
    add(program, BPF_LDX | BPF_IMM, 40);

    put_label(program, READ_PORTS);
    add(program, BPF_LD | BPF_H | BPF_IND, SKF_NET_OFF);
    branch(program, BPF_JEQ, port, MATCHED, NEXT);
    add(program, BPF_LD | BPF_H | BPF_IND, SKF_NET_OFF + 2);
    branch(program, BPF_JEQ, port, MATCHED, REJECT);
    put_label(program, MATCHED);
}

int packet_filter_attach(int fd, const struct packet_selection *selection)
{
    struct program program = {0};
    load_fact(&program, SKF_AD_HATYPE);
    branch(&program, BPF_JEQ, ARPHRD_LOOPBACK, NEXT, MATCHED);
    load_fact(&program, SKF_AD_PKTTYPE);
    branch(&program, BPF_JEQ, PACKET_OUTGOING, REJECT, MATCHED);
    put_label(&program, MATCHED);
    if (selection->host.address.family)
        require_host(&program, &selection->host);
    if (selection->port)
        require_port(&program, selection->port);
    add(&program, BPF_RET | BPF_K, selection->snap_length);
    put_label(&program, REJECT);
    add(&program, BPF_RET | BPF_K, 0);

    /* A jump spans at most 255, and the longest program has about 55. */
    struct sock_filter codes[UINT8_MAX];
    for (size_t i = 0; i < program.count; i++)
        codes[i] = program.items[i].code;
    const struct sock_fprog whole = {program.count, codes};
    VEC_FREE(&program);
    return setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &whole, sizeof(whole)) < 0
               ? negative_errno()
               : 0;
}
