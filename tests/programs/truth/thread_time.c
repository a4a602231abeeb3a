/* Time that passes in calls that are recorded as waits, and in one that is not. */
#include <sys/socket.h>

#include "tests/programs/truth/truth.h"

static void in_recv(void)
{
    int64_t start = now_ns();
    fact("explained", spin(50 * MS) + nap(100 * MS));
    int sockets[2];
    struct timeval timeout = {1, 200000};
    char byte;
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0);
    CHECK(setsockopt(sockets[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0);
    CHECK(recv(sockets[0], &byte, 1, 0) < 0 && errno == EAGAIN);
    fact("lived", now_ns() - start);
}

static void in_sleep(void)
{
    int64_t start = now_ns();
    fact("explained", spin(50 * MS) + nap(1300 * MS));
    fact("lived", now_ns() - start);
}

MAIN(SCENARIO(in_recv), SCENARIO(in_sleep))
