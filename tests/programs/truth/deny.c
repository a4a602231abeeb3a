/* deny CALL EFFECT COMMAND...: runs a command under a seccomp filter, as a container may. The call
 * is perf_event_open, close_range, shmget, ptrace, socket or process_vm_readv, and the effect is
 * "refuse" (with EPERM) or "kill". The call mprotect_exec is an mprotect with PROT_EXEC. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>

#include "tests/programs/truth/truth.h"

int main(int argc, char **argv)
{
    CHECK(argc > 3);
    bool is_exec = strcmp(argv[1], "mprotect_exec") == 0;
    unsigned call = is_exec                                    ? SYS_mprotect
                    : strcmp(argv[1], "close_range") == 0      ? SYS_close_range
                    : strcmp(argv[1], "shmget") == 0           ? SYS_shmget
                    : strcmp(argv[1], "ptrace") == 0           ? SYS_ptrace
                    : strcmp(argv[1], "socket") == 0           ? SYS_socket
                    : strcmp(argv[1], "process_vm_readv") == 0 ? SYS_process_vm_readv
                                                               : SYS_perf_event_open;
    bool kills = strcmp(argv[2], "kill") == 0;
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, PROT_EXEC, 0, is_exec),
        BPF_STMT(BPF_RET | BPF_K, kills ? SECCOMP_RET_KILL_PROCESS : SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {COUNT(steps), steps};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
    CHECK(kills || (syscall(call, 1, 0, -1, -1, 0) == -1 && errno == EPERM));
    execvp(argv[3], argv + 3);
    CHECK(false);
}
