/* Builds with different FRAME_SIZEs have the same addresses, but need different rules. */
#ifndef FRAME_SIZE
#define FRAME_SIZE 16
#endif

void call_back(void (*function)(void))
{
    volatile char frame[FRAME_SIZE];
    frame[0] = 1;
    function();
    frame[1] = frame[0];
}
