/* A signal handler leaves events by siglongjmp, thousands of times. Then come events to count. */
#include <setjmp.h>
#include <signal.h>
#include <stackreel.h>
#include <sys/time.h>

static sigjmp_buf back;
static volatile int jumps;

static void jump(int number)
{
    (void)number;
    siglongjmp(back, 1); /* NOLINT(bugprone-signal-handler): it is what is tested */
}

int main(void)
{
    static int noise, counted;
    noise = stackreel_kind("noise", "count");
    counted = stackreel_kind("counted", "count");
    stackreel_event(noise, 1, 0);
    signal(SIGALRM, jump);
    sigsetjmp(back, 1);
    if (jumps++ < 3000) {
        stackreel_event(noise, 1, 0);
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 30}, NULL);
        for (;;)
            stackreel_event(noise, 1, 0);
    }
    for (int i = 0; i < 1000; i++)
        stackreel_event(counted, 1, 0);
    return 0;
}
