/* Preloaded into wrk, it makes the client poll, so that the server never has to wake the client's core. */
#include <stddef.h>
#include <sys/epoll.h>

int epoll_wait(int epfd, struct epoll_event *events, int maxevents, int)
{
    return epoll_pwait(epfd, events, maxevents, 0, NULL);
}
