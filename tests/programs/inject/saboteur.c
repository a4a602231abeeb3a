/* Preloaded into `record`. Before the tracer's request number STEP it sends SIGKILL to `record` and
 * to the tracer; or, as VICTIM says, only to `record`, or SIGUSR1 to the target. It leaves the
 * number of requests in the file "steps".
 *
 * With WAKE, the first PTRACE_INTERRUPT is held back until that process has been given input and
 * has got as far as it can. The file "woken" says how far. STEP then counts from that request,
 * and no number is left. With EARLY, that request is PTRACE_SEIZE. With NUDGE, the process is
 * sent SIGWINCH just after it. */
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <unistd.h>

static FILE *open_in(const char *pid, const char *name, const char *mode)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%s/%s", pid, name);
    return fopen(path, mode);
}

static void read_line(const char *pid, const char *name, char line[256])
{
    FILE *file = open_in(pid, name, "r");
    if (!fgets(line, 256, file))
        abort();
    fclose(file);
}

/* Its first call reads descriptor 0, and the long one is on another. */
static void wake(const char *pid)
{
    FILE *file = open_in(pid, "fd/0", "w");
    fputc('x', file);
    fclose(file);
    char state[256], call[256];
    unsigned long descriptor = 0;
    do {
        read_line(pid, "syscall", call);
        read_line(pid, "stat", state);
    } while (!strstr(state, ") t") &&
             (sscanf(call, "%*u %lx", &descriptor) != 1 || !descriptor || *call == '-'));
    file = fopen("woken", "w");
    fputs(strstr(state, ") t") ? "held" : "in its call", file);
    fclose(file);
}

static void step(const char *name, long request)
{
    static int count, has_woken;
    const char *sleeper = getenv("WAKE");
    if (sleeper && !has_woken) {
        if (strcmp(name, "ptrace") != 0 ||
            request != (getenv("EARLY") ? PTRACE_SEIZE : PTRACE_INTERRUPT))
            return;
        has_woken = 1;
        wake(sleeper);
    }
    count++;
    if (!sleeper) {
        FILE *file = fopen("steps", "w");
        fprintf(file, "%d", count);
        fclose(file);
    }
    if (count != atoi(getenv("STEP") ?: "0"))
        return;
    const char *victim = getenv("VICTIM") ?: "";
    if (atoi(victim)) {
        kill(atoi(victim), SIGUSR1);
        return;
    }
    kill(getppid(), SIGKILL);
    if (strcmp(victim, "both") == 0)
        kill(getpid(), SIGKILL);
}

static void nudge(const char *name, long request)
{
    static int has_nudged;
    const char *pid = getenv("WAKE");
    if (!pid || !getenv("NUDGE") || strcmp(name, "ptrace") != 0 || request != PTRACE_SEIZE ||
        has_nudged++)
        return;
    kill(atoi(pid), SIGWINCH);
    for (char state[256] = ""; !strstr(state, ") t");)
        read_line(pid, "stat", state);
}

#define COUNTED(name)                                                                              \
    long counted_##name(long a, long b, long c, long d, long e, long f) __asm__(#name);            \
    long counted_##name(long a, long b, long c, long d, long e, long f)                            \
    {                                                                                              \
        step(#name, a);                                                                            \
        long result = ((__typeof__(&counted_##name))dlsym(RTLD_NEXT, #name))(a, b, c, d, e, f);    \
        nudge(#name, a);                                                                           \
        return result;                                                                             \
    }

COUNTED(ptrace)
COUNTED(process_vm_writev)
COUNTED(sendmsg)
