/* Hosts that try what is particular to AArch64. */
#include <link.h>
#include <sys/time.h>

#include "tests/programs/hosts/observe.h"

#ifndef PROT_BTI
#define PROT_BTI 0x10
#endif

static int guard_if_recorder(struct dl_phdr_info *library, size_t size, void *unused)
{
    (void)size, (void)unused;
    for (int i = 0; strstr(library->dlpi_name, "libstackreel") && i < library->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &library->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X))
            CHECK(mprotect((void *)(library->dlpi_addr + segment->p_vaddr), segment->p_memsz,
                           PROT_READ | PROT_EXEC | PROT_BTI) == 0);
    }
    return 0;
}

static volatile sig_atomic_t signals;

static void count_signal(int number)
{
    (void)number;
    signals++;
}

static void *run_witness(void *unused)
{
    witness();
    return unused;
}

/* The loader would do this, but the start files of Debian 12 lack the note, and `_fini` its pad. */
static void guarded_library(void)
{
    dl_iterate_phdr(guard_if_recorder, NULL);
    set_handler(SIGUSR1, count_signal, 0);
    CHECK(raise(SIGUSR1) == 0);
    join_thread(start_thread(run_witness, NULL));
    say("signals: %d", signals);
    _exit(0);
}

/* The call's instruction is a branch's target, since an emulator takes interrupts only at those.
 * The timer's signal then comes with each tick, and has no SA_RESTART. */
static void calls_that_never_sleep(void)
{
    int file = open("/dev/zero", O_RDONLY), failures = 0;
    set_handler(SIGPROF, count_signal, 0);
    CHECK(setitimer(ITIMER_PROF, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL) == 0);
    while (signals < 100) {
        char byte;
#ifdef __aarch64__
        register long x8 __asm__("x8") = SYS_read, x0 __asm__("x0") = file;
        register long x1 __asm__("x1") = (long)&byte, x2 __asm__("x2") = 1;
        __asm__ volatile("b 1f\n nop\n 1: svc #0"
                         : "+r"(x0)
                         : "r"(x8), "r"(x1), "r"(x2)
                         : "memory");
        failures += x0 != 1;
#else
        failures += read(file, &byte, 1) != 1;
#endif
    }
    CHECK(setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL) == 0);
    say("failures: %d", failures);
    witness();
}

MAIN(SCENARIO(guarded_library), SCENARIO(calls_that_never_sleep))
