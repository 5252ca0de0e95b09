#include "cli/view/metrics/http.h"

#include <dlfcn.h>
#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>

#define LIBRARY "libmicrohttpd.so.12"
#define FUNCTIONS(X)                                                                                         \
    X(start_daemon)                                                                                          \
    X(stop_daemon)                                                                                           \
    X(get_daemon_info)                                                                                       \
    X(get_timeout)                                                                                           \
    X(run) X(create_response_from_buffer) X(add_response_header) X(queue_response) X(destroy_response)

enum {
    MOST_CONNECTIONS = 128,
    IDLE_TIMEOUT_S = 20
};

/* Loaded on use: it brings in a TLS library, which would slow the start of every other command. */
#define DECLARE(name) __typeof__(MHD_##name) *(name);
static struct {
    FUNCTIONS(DECLARE)
} mhd;

struct server {
    struct recorder_part part;
    struct http_options options;
    struct MHD_Daemon *daemon;
};

static bool load_library(GError **error)
{
    void *library = dlopen(LIBRARY, RTLD_LAZY | RTLD_LOCAL);
#define LOAD(name) &&(mhd.name = dlsym(library, "MHD_" #name))
    return (library FUNCTIONS(LOAD)) ||
           fail_with(error, "cannot serve HTTP without libmicrohttpd, so install it: %s", dlerror());
}

static enum MHD_Result respond(struct MHD_Connection *connection, unsigned status, const char *text)
{
    struct MHD_Response *response =
        mhd.create_response_from_buffer(strlen(text), (void *)text, MHD_RESPMEM_MUST_COPY);
    if (!response)
        return MHD_NO;
    mhd.add_response_header(response, "Content-Type", "text/plain; version=0.0.4; charset=utf-8");
    if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
        mhd.add_response_header(response, "Allow", "GET, HEAD");
    enum MHD_Result result = mhd.queue_response(connection, status, response);
    mhd.destroy_response(response);
    return result;
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *, const char *, size_t *body_size,
                                  void **request)
{
    struct server *server = context;
    if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
        return respond(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "Only GET and HEAD are served.\n");
    /* An answer given before the request has ended would close the connection. */
    if (!*request || *body_size) {
        *request = server;
        *body_size = 0;
        return MHD_YES;
    }
    if (strcmp(path, "/metrics") != 0)
        return respond(connection, strcmp(path, "/") == 0 ? MHD_HTTP_OK : MHD_HTTP_NOT_FOUND,
                       "uvtrace serves its metrics at /metrics.\n");
    g_autoptr(GString) document = g_string_new(NULL);
    server->options.write(server->options.context, document);
    return respond(connection, MHD_HTTP_OK, document->str);
}

static int listen_on(const struct addrinfo *address)
{
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return -1;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (bind(fd, address->ai_addr, address->ai_addrlen) == 0 && listen(fd, MOST_CONNECTIONS) == 0)
        return fd;
    int reason = errno;
    close(fd);
    errno = reason;
    return -1;
}

static int open_listener(const struct http_options *options, GError **error)
{
    const char *host = options->host ? options->host : "every interface";
    g_autofree char *port = g_strdup_printf("%u", options->port);
    struct addrinfo *addresses, hints = {.ai_flags = AI_PASSIVE | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    int failure = getaddrinfo(options->host, port, &hints, &addresses);
    if (failure) {
        fail_with(error, "cannot listen on %s: %s", host, gai_strerror(failure));
        return -1;
    }
    /* A port in use on one of a name's addresses is an error, not a reason to try the next. */
    int fd = -1;
    for (const struct addrinfo *address = addresses; address; address = address->ai_next)
        if ((fd = listen_on(address)) >= 0 || errno == EADDRINUSE)
            break;
    if (fd < 0)
        fail_errno(error, "cannot listen on port %s of %s (--listen chooses another)", port, host);
    freeaddrinfo(addresses);
    return fd;
}

static char *url_of(int listener)
{
    struct sockaddr_storage address;
    socklen_t size = sizeof address;
    char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";
    if (getsockname(listener, (struct sockaddr *)&address, &size) == 0)
        getnameinfo((struct sockaddr *)&address, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV);
    return g_strdup_printf(strchr(host, ':') ? "http://[%s]:%s/metrics" : "http://%s:%s/metrics", host, port);
}

static void on_ready(void *server, int)
{
    mhd.run(((struct server *)server)->daemon);
}

/* For timeouts, and for work that the library has left for its next turn. */
static void on_cycle(struct recorder_part *part, uint64_t)
{
    struct server *server = (struct server *)part;
    MHD_UNSIGNED_LONG_LONG timeout_ms;
    if (mhd.get_timeout(server->daemon, &timeout_ms) == MHD_YES && !timeout_ms)
        mhd.run(server->daemon);
}

static void on_free(struct recorder_part *part)
{
    mhd.stop_daemon(((struct server *)part)->daemon);
    g_free(part);
}

char *http_serve(struct recorder *recorder, const struct http_options *options, GError **error)
{
    int listener = load_library(error) ? open_listener(options, error) : -1;
    if (listener < 0)
        return NULL;
    g_autofree char *url = url_of(listener);
    struct server *server = g_new(struct server, 1);
    *server = (struct server){.part = {.cycle = on_cycle, .free = on_free}, .options = *options};
    server->daemon =
        mhd.start_daemon(MHD_USE_EPOLL, 0, NULL, NULL, on_request, server, MHD_OPTION_LISTEN_SOCKET, listener,
                         MHD_OPTION_CONNECTION_LIMIT, MOST_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT,
                         IDLE_TIMEOUT_S, MHD_OPTION_END);
    if (!server->daemon) {
        fail_errno(error, "cannot serve %s", url);
        g_free(server);
        return NULL;
    }
    recorder_watch(recorder, mhd.get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd,
                   on_ready, server);
    recorder_add(recorder, &server->part);
    return g_steal_pointer(&url);
}
