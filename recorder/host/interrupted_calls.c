#include "recorder/host/interrupted_calls.h"

#include <linux/io_uring.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "recorder/common/system_call.h"

/* Where the kernel cannot be asked, the call is taken to sleep, as nearly all that get here have.
 */
static bool blocks(long descriptor)
{
    long flags = sr_call(SYS_fcntl, descriptor, F_GETFL);
    return flags < 0 || !(flags & O_NONBLOCK);
}

static bool would_wait_for(long descriptor, short events)
{
    struct pollfd wanted = {(int)descriptor, events, 0};
    return sr_call(SYS_ppoll, (long)&wanted, 1, (long)&(struct timespec){0}) <= 0 &&
           blocks(descriptor);
}

static bool is_fifo_or_device(long folder, long path, long flags)
{
    struct stat status = {0};
    long failure = sr_call(SYS_newfstatat, folder, path, (long)&status, flags);
    return failure == -EPERM || S_ISFIFO(status.st_mode) || S_ISCHR(status.st_mode);
}

bool sr_call_would_sleep(long call, const ucontext_t *context)
{
    if (SR_MARKS_BEGUN_CALLS)
        return true;
    static const uint8_t registers[] = {SR_CALL_ARGUMENTS};
    long argument[sizeof registers];
    for (size_t i = 0; i < sizeof registers; i++)
        argument[i] = (long)sr_context_register(context, registers[i]);

    /* clang-format off */
    switch (call) {
    case SYS_read: case SYS_readv: case SYS_pread64: case SYS_preadv: case SYS_preadv2:
    case SYS_accept: case SYS_accept4: case SYS_mq_timedreceive:
        return would_wait_for(argument[0], POLLIN);
    case SYS_write: case SYS_writev: case SYS_pwrite64: case SYS_pwritev: case SYS_pwritev2:
    case SYS_mq_timedsend:
        return would_wait_for(argument[0], POLLOUT);
    case SYS_recvmsg:
        return !(argument[2] & MSG_DONTWAIT) && would_wait_for(argument[0], POLLIN);
    case SYS_recvfrom: case SYS_recvmmsg:
        return !(argument[3] & MSG_DONTWAIT) && would_wait_for(argument[0], POLLIN);
    case SYS_sendmsg:
        return !(argument[2] & MSG_DONTWAIT) && would_wait_for(argument[0], POLLOUT);
    case SYS_sendto: case SYS_sendmmsg:
        return !(argument[3] & MSG_DONTWAIT) && would_wait_for(argument[0], POLLOUT);
    case SYS_connect: /* a socket that is not connected always polls as hung up */
        return blocks(argument[0]);
    case SYS_sendfile:
        return would_wait_for(argument[1], POLLIN) || would_wait_for(argument[0], POLLOUT);
    case SYS_tee:
        return would_wait_for(argument[0], POLLIN) || would_wait_for(argument[1], POLLOUT);
    case SYS_splice:
        return would_wait_for(argument[0], POLLIN) || would_wait_for(argument[2], POLLOUT);
    case SYS_vmsplice:
        return would_wait_for(argument[0], POLLIN | POLLOUT);
    case SYS_openat:
        return !(argument[2] & O_NONBLOCK) && is_fifo_or_device(argument[0], argument[1], 0);
    case SYS_openat2:
        return is_fifo_or_device(argument[0], argument[1], 0);
    case SYS_ioctl:
        return is_fifo_or_device(argument[0], (long)"", AT_EMPTY_PATH);
    case SYS_fcntl:
        return (int)argument[1] == F_SETLKW || (int)argument[1] == F_OFD_SETLKW;
    case SYS_flock:
        return !(argument[1] & (LOCK_NB | LOCK_UN));
    case SYS_wait4:
        return !(argument[2] & WNOHANG);
    case SYS_waitid:
        return !(argument[3] & WNOHANG);
    case SYS_getrandom:
        return sr_call(SYS_getrandom, 0, 0, GRND_NONBLOCK) == -EAGAIN;
    case SYS_io_uring_enter:
        return argument[3] & IORING_ENTER_GETEVENTS;
    default:
        return true;
    }
    /* clang-format on */
}
