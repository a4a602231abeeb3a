#include "recorder/common/contact.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/random.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/table.h"

static uint64_t random_word(void)
{
    uint64_t word;
    if (getrandom(&word, sizeof word, GRND_NONBLOCK) == sizeof word)
        return word;
    return reel_hash_bytes((void *)getauxval(AT_RANDOM), 16, (uint64_t)monotonic_ns());
}

struct contact contact_create(void)
{
    return (struct contact){getpid(), -1, -1, random_word(), random_word()};
}

void contact_format(const struct contact *contact, char text[CONTACT_TEXT_SIZE])
{
    snprintf(text, CONTACT_TEXT_SIZE, "%x:%x:%x:%" PRIx64 ":%" PRIx64, contact->pid,
             contact->memory_descriptor, contact->memory_segment, contact->socket_id,
             contact->token);
}

bool contact_parse(const char *text, struct contact *contact)
{
    uint64_t fields[5];
    for (size_t i = 0; i < 5; i++) {
        char *end;
        fields[i] = strtoull(text, &end, 16);
        if (end == text || *end != (i < 4 ? ':' : '\0'))
            return false;
        text = end + 1;
    }
    *contact =
        (struct contact){(int)fields[0], (int)fields[1], (int)fields[2], fields[3], fields[4]};
    return true;
}

/* An abstract address leaves no file behind, and stays in reach after chroot. */
socklen_t contact_address(const struct contact *contact, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    int length = snprintf(address->sun_path + 1, sizeof address->sun_path - 1,
                          "stackreel-%016" PRIx64, contact->socket_id);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

static bool connect_to(int link, const struct contact *contact, int seconds)
{
    struct sockaddr_un any = {.sun_family = AF_UNIX}, address;
    socklen_t size = contact_address(contact, &address);
    struct timeval patience = {.tv_sec = seconds};
    return setsockopt(link, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) == 0 &&
           setsockopt(link, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) == 0 &&
           bind(link, (struct sockaddr *)&any, sizeof any.sun_family) == 0 &&
           connect(link, (struct sockaddr *)&address, size) == 0;
}

static bool receive_answer(int link, int *descriptor)
{
    char answer;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct msghdr message = {.msg_iov = &(struct iovec){&answer, 1},
                             .msg_iovlen = 1,
                             .msg_control = descriptor ? control : NULL,
                             .msg_controllen = descriptor ? sizeof control : 0};
    if (recvmsg(link, &message, MSG_CMSG_CLOEXEC) != 1)
        return false;
    if (!descriptor)
        return true;
    struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    if (!header || header->cmsg_type != SCM_RIGHTS) {
        errno = EBADMSG;
        return false;
    }
    memcpy(descriptor, CMSG_DATA(header), sizeof *descriptor);
    return true;
}

bool contact_ask(const struct contact *contact, enum contact_purpose purpose, const char *name,
                 int seconds, int *descriptor)
{
    struct contact_request request = {.token = contact->token, .purpose = purpose};
    memcpy(request.name, name, strnlen(name, REEL_MAX_NAME));
    int link = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (link < 0)
        return false;
    bool answered = connect_to(link, contact, seconds) &&
                    send(link, &request, sizeof request, MSG_NOSIGNAL) == sizeof request &&
                    receive_answer(link, descriptor);
    int cause = errno;
    close(link);
    errno = cause;
    return answered;
}
