/* Spends its time in the vDSO, a PLT stub and one of glibc's string functions. */
#include <string.h>
#include <time.h>

char text[1 << 12];
char *volatile pointer = text;
volatile size_t sink;

int main(void)
{
    memset(text, 'x', sizeof text - 1);
    struct timespec now;
    while (clock() < CLOCKS_PER_SEC / 3) {
        for (int i = 0; i < 1000; i++) {
            clock_gettime(CLOCK_MONOTONIC, &now);
            sink = strlen(pointer);
        }
    }
    return 0;
}
