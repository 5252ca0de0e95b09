#include "cli/target/sockets.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

enum {
    REPLY_SIZE = 32 << 10,
    LIVE_STATES = 0xfff & ~(1 << TCP_TIME_WAIT | 1 << TCP_SYN_RECV),
};

struct listing {
    int fd;
    void (*visit)(void *context, const struct socket_info *socket);
    void *context;
};

static bool enter_namespace(uint32_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%u/ns/net", pid);
    struct stat ours, theirs;
    if (stat(path, &theirs) != 0 || stat("/proc/thread-self/ns/net", &ours) != 0)
        return false;
    if (ours.st_ino == theirs.st_ino)
        return true;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool has_entered = setns(fd, CLONE_NEWNET) == 0;
    close(fd);
    return has_entered;
}

/* Copies as much of an attribute as fits, and returns how much that was. */
static size_t copy_attribute(const struct nlmsghdr *reply, size_t fixed_size, int type, void *out,
                             size_t room)
{
    int left = (int)(reply->nlmsg_len - NLMSG_SPACE(fixed_size));
    for (struct rtattr *attribute = (struct rtattr *)((char *)reply + NLMSG_SPACE(fixed_size));
         RTA_OK(attribute, left); attribute = RTA_NEXT(attribute, left)) {
        if (attribute->rta_type == type) {
            memcpy(out, RTA_DATA(attribute), MIN(RTA_PAYLOAD(attribute), room));
            return MIN(RTA_PAYLOAD(attribute), room);
        }
    }
    return 0;
}

static void read_inet(const struct nlmsghdr *reply, struct socket_info *socket)
{
    const struct inet_diag_msg *message = NLMSG_DATA(reply);
    struct tcp_info times = {};
    copy_attribute(reply, sizeof *message, INET_DIAG_INFO, &times, sizeof times);
    socket->inode = message->idiag_inode;
    socket->is_listening = message->idiag_state == TCP_LISTEN;
    socket->is_ipv6 = message->idiag_family == AF_INET6;
    socket->has_ended = message->idiag_state == TCP_CLOSE_WAIT;
    socket->queued = message->idiag_rqueue;
    /* Nothing can be sent before accept, so that clock has run since the handshake. */
    socket->age_ms = socket->is_listening ? 0
                     : socket->inode      ? times.tcpi_last_data_recv
                                          : times.tcpi_last_data_sent;
    socket->id = message->id;
    /* One that was closed has no inode either. */
    if (!socket->inode && message->idiag_state != TCP_ESTABLISHED && !socket->has_ended)
        socket->age_ms = 0;
}

static void read_unix(const struct nlmsghdr *reply, struct socket_info *socket)
{
    const struct unix_diag_msg *message = NLMSG_DATA(reply);
    struct unix_diag_rqlen queues = {};
    copy_attribute(reply, sizeof *message, UNIX_DIAG_RQLEN, &queues, sizeof queues);
    if (copy_attribute(reply, sizeof *message, UNIX_DIAG_NAME, socket->path, sizeof socket->path - 1) &&
        !*socket->path)
        *socket->path = '@';
    socket->inode = message->udiag_ino;
    socket->is_listening = message->udiag_state == TCP_LISTEN;
    socket->queued = queues.udiag_rqueue;
}

static bool dump(const struct listing *listing, enum socket_family family, const void *request, size_t size)
{
    struct nlmsghdr header = {.nlmsg_len = NLMSG_LENGTH(size),
                              .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                              .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP};
    struct iovec parts[] = {{&header, sizeof header}, {(void *)request, size}};
    if (sendmsg(listing->fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, 0) < 0)
        return false;
    g_autofree struct nlmsghdr *replies = g_malloc(REPLY_SIZE);
    for (ssize_t left; (left = recv(listing->fd, replies, REPLY_SIZE, 0)) > 0;) {
        for (const struct nlmsghdr *reply = replies; NLMSG_OK(reply, left); reply = NLMSG_NEXT(reply, left)) {
            /* Both kinds of ending start with a status, which is negative if the kernel lacks the module. */
            if (reply->nlmsg_type != SOCK_DIAG_BY_FAMILY)
                return *(const int *)NLMSG_DATA(reply) >= 0;
            struct socket_info socket = {.family = family};
            (family == SOCKETS_UNIX ? read_unix : read_inet)(reply, &socket);
            listing->visit(listing->context, &socket);
        }
    }
    return false;
}

static bool dump_inet(const struct listing *listing, enum socket_family family)
{
    struct inet_diag_req_v2 request = {.sdiag_family = AF_INET6,
                                       .sdiag_protocol = family == SOCKETS_TCP ? IPPROTO_TCP : IPPROTO_UDP,
                                       .idiag_ext = family == SOCKETS_TCP ? 1 << (INET_DIAG_INFO - 1) : 0,
                                       .idiag_states = LIVE_STATES};
    /* A kernel may have no IPv6. */
    dump(listing, family, &request, sizeof request);
    request.sdiag_family = AF_INET;
    return dump(listing, family, &request, sizeof request);
}

bool sockets_list(uint32_t pid, unsigned families,
                  void (*visit)(void *context, const struct socket_info *socket), void *context)
{
    struct listing listing = {-1, visit, context};
    if (!enter_namespace(pid) ||
        (listing.fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG)) < 0)
        return false;
    bool is_listed = !(families & SOCKETS_TCP) || dump_inet(&listing, SOCKETS_TCP);
    if (families & SOCKETS_UDP)
        dump_inet(&listing, SOCKETS_UDP);
    struct unix_diag_req request = {.sdiag_family = AF_UNIX,
                                    .udiag_states = LIVE_STATES,
                                    .udiag_show = UDIAG_SHOW_NAME | UDIAG_SHOW_RQLEN};
    if (families & SOCKETS_UNIX)
        dump(&listing, SOCKETS_UNIX, &request, sizeof request);
    close(listing.fd);
    return is_listed;
}

static void append_address(GString *name, bool is_ipv6, const uint32_t *address, uint16_t port)
{
    /* A server that listens on :: sees IPv4 peers in this form. */
    if (is_ipv6 && IN6_IS_ADDR_V4MAPPED((const struct in6_addr *)address)) {
        is_ipv6 = false;
        address += 3;
    }
    char text[INET6_ADDRSTRLEN];
    inet_ntop(is_ipv6 ? AF_INET6 : AF_INET, address, text, sizeof text);
    g_string_append_printf(name, is_ipv6 ? "[%s]:%u" : "%s:%u", text, ntohs(port));
}

char *socket_name(const struct socket_info *socket)
{
    if (socket->family == SOCKETS_UNIX)
        return g_strconcat("unix ", *socket->path ? socket->path : "socket with no name", NULL);
    GString *name = g_string_new(socket->family == SOCKETS_TCP ? "tcp " : "udp ");
    append_address(name, socket->is_ipv6, socket->id.idiag_src, socket->id.idiag_sport);
    if (socket->id.idiag_dport)
        append_address(g_string_append(name, " <-> "), socket->is_ipv6, socket->id.idiag_dst,
                       socket->id.idiag_dport);
    return g_string_free(name, FALSE);
}

uint32_t socket_inode(uint32_t pid, int fd, char **target)
{
    g_autofree char *link = g_strdup_printf("/proc/%u/fd/%d", pid, fd), *text = g_file_read_link(link, NULL);
    uint32_t inode =
        text && g_str_has_prefix(text, "socket:[") ? strtoul(text + strlen("socket:["), NULL, 10) : 0;
    if (target)
        *target = g_steal_pointer(&text);
    return inode;
}

uint32_t sockets_device(void)
{
    static _Atomic uint32_t device;
    int fd = device ? -1 : socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd >= 0) {
        struct stat status = {};
        fstat(fd, &status);
        close(fd);
        /* Its major number is 0. */
        device = minor(status.st_dev);
    }
    return device;
}
