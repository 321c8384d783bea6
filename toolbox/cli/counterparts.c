#include "cli/counterparts.h"

#include "base/text.h"

/* clang-format off */
const struct counterpart counterparts[] = {
    {"ash bash zsh", "sh"},
    {"describe inspect uptime", "info"},
    {"htop stats", "top"},
    {"diff", "changes"},
    {"journalctl", "logs"},
    {"events", "timeline"},

    {"pidof", "pgrep"},
    {"killall pkill", "kill"},
    {"fuser", "lsof"},
    {"printenv", "env"},
    {"groups whoami", "id"},
    {"capsh getpcaps", "caps"},
    {"lsns", "ns"},
    {"nsenter", "exec"},
    {"gstack jstack pstack", "stack"},
    {"perf", "profile"},

    {"prlimit ulimit", "limits"},
    {"iostat iotop", "io 1"},
    {"jstat vmstat", "mem 1"},
    {"mount", "findmnt"},
    {"sysctl", "cat /proc/sys/..."},

    {"netstat", "ss"},
    {"ifconfig", "ip address"},
    {"route", "ip route"},
    {"arp ipneigh", "ip neighbour"},
    {"dig drill host", "nslookup"},
    {"mtr ping ping6 tracepath traceroute", "nc -z HOST PORT"},
    {"ncat netcat telnet", "nc"},
    {"wget", "curl"},
    {"tcpdump tshark", "capture"},
    {0},
};
/* clang-format on */

const char *counterpart_of(const char *tool)
{
    const struct counterpart *counterpart = counterparts;
    while (counterpart->tools && !text_list_has(counterpart->tools, " ", tool))
        counterpart++;
    return counterpart->command;
}
