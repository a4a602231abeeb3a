/* Forks N idle children, and then one that execs the other arguments with no environment. */
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    int hold[2], status;
    if (argc < 3 || pipe(hold) != 0)
        return 1;
    for (long i = strtol(argv[1], NULL, 10); i > 0; i--) {
        if (fork() == 0) {
            close(hold[1]);
            _exit(read(hold[0], &(char){0}, 1) != 0);
        }
    }
    pid_t worker = fork();
    if (worker == 0)
        _exit(execve(argv[2], argv + 2, (char *[]){NULL}));
    if (waitpid(worker, &status, 0) != worker)
        return 1;
    close(hold[1]);
    while (wait(NULL) > 0)
        continue;
    return status != 0;
}
