/* The library of app.c. */
void part_spin(long turns)
{
    while (turns--)
        __asm__ volatile("");
}
