/* The sockets of a process's network namespace, from the kernel's sock_diag. None of them is touched. */
#pragma once

#include <glib.h>
#include <linux/inet_diag.h>
#include <stdint.h>

enum socket_family {
    SOCKETS_TCP = 1,
    SOCKETS_UDP = 2,
    SOCKETS_UNIX = 4,
    SOCKETS_ALL = 7,
};

struct socket_info {
    uint32_t inode; /* 0 for a connection that is not accepted yet */
    enum socket_family family;
    bool is_listening, is_ipv6;
    bool has_ended;  /* its peer will send no more */
    uint32_t queued; /* unread bytes, or a listener's connections */
    uint32_t age_ms; /* TCP: since data last came, or since an unaccepted connection was made; else 0 */
    struct inet_diag_sockid id;
    char path[108]; /* of a Unix socket; may be empty */
};

/*
 * Visits each socket of these families. False if they cannot be listed, as in another namespace without
 * CAP_SYS_ADMIN. It may leave the calling thread in that namespace.
 */
bool sockets_list(uint32_t pid, unsigned families,
                  void (*visit)(void *context, const struct socket_info *socket), void *context);

/* "tcp 127.0.0.1:3000 <-> 127.0.0.1:51234", "unix /run/app.sock"; free the result. */
char *socket_name(const struct socket_info *socket);

/* 0 if the descriptor is no socket. Unless `target` is NULL, it gets what the descriptor is; free that. */
uint32_t socket_inode(uint32_t pid, int fd, char **target);

/* The device of all sockets, as the list of an epoll set gives it; 0 if it cannot be told. */
uint32_t sockets_device(void);
