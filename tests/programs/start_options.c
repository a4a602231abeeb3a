/* Records itself into run.reel with the options in its argument. */
#include <stackreel.h>

int main(int argc, char **argv)
{
    return argc != 2 || stackreel_start("run.reel", argv[1]) != 0 || stackreel_stop() != 0;
}
