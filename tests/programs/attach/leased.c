/* Maps a file beside executable memory and takes a lease on it, so that SIGIO ends the program if
 * another opens the file. Says "ready", and waits for a line. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

int main(void)
{
    size_t page = (size_t)getpagesize();
    int file = open("leased.data", O_RDWR | O_CREAT, 0600);
    char *code = mmap(NULL, 3 * page, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (file < 0 || code == MAP_FAILED ||
        mmap(code, page, PROT_READ, MAP_PRIVATE | MAP_FIXED, file, 0) == MAP_FAILED ||
        mmap(code + 2 * page, page, PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0) == MAP_FAILED ||
        fcntl(file, F_SETLEASE, F_WRLCK) != 0)
        return 1;
    dprintf(STDOUT_FILENO, "ready\n");
    getchar();
    return 0;
}
