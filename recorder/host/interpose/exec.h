#ifndef STACKREEL_RECORDER_HOST_INTERPOSE_EXEC_H
#define STACKREEL_RECORDER_HOST_INTERPOSE_EXEC_H

/* execveat as the interposers do it, for an exec through `syscall`. */
int sr_exec_at(int directory, const char *path, char *const argv[], char *const envp[], int flags);

#endif
