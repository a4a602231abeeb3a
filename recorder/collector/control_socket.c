#include "recorder/collector/control_socket.h"

#include <string.h>
#include <unistd.h>

#include "common/clock.h"

/* So that a flood of requests cannot keep the collector from its sources. */
#define MOST_REQUESTS_AT_ONCE 64

int control_socket_open(const struct contact *contact)
{
    struct sockaddr_un address;
    socklen_t size = contact_address(contact, &address);
    int listener = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, size) == 0)
        return listener;
    close(listener);
    return -1;
}

static void answer(int listener, struct sockaddr_un *asker, socklen_t asker_size, int descriptor)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof descriptor)] = {0};
    struct msghdr message = {.msg_name = asker,
                             .msg_namelen = asker_size,
                             .msg_iov = &(struct iovec){"", 1},
                             .msg_iovlen = 1};
    if (descriptor >= 0) {
        message.msg_control = control;
        message.msg_controllen = sizeof control;
        struct cmsghdr *header = (struct cmsghdr *)control;
        header->cmsg_len = CMSG_LEN(sizeof descriptor);
        header->cmsg_level = SOL_SOCKET;
        header->cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(header), &descriptor, sizeof descriptor);
    }
    sendmsg(listener, &message, MSG_NOSIGNAL);
}

void control_socket_serve(int socket, const struct contact *contact, struct journal *journal,
                          int64_t origin_ns)
{
    for (int served = 0; socket >= 0 && served < MOST_REQUESTS_AT_ONCE; served++) {
        struct contact_request request;
        struct sockaddr_un asker;
        socklen_t asker_size = sizeof asker;
        ssize_t size =
            recvfrom(socket, &request, sizeof request, 0, (struct sockaddr *)&asker, &asker_size);
        if (size < 0)
            return;
        if (size != sizeof request || request.token != contact->token)
            continue;
        if (request.purpose == CONTACT_MARK) {
            request.name[REEL_MAX_NAME] = '\0';
            journal_mark(journal, request.name, monotonic_ns() - origin_ns);
        }
        answer(socket, &asker, asker_size,
               request.purpose == CONTACT_MEMORY ? contact->memory_descriptor : -1);
    }
}
