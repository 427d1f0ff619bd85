/* Preloaded into a process, this sets its wall clock an hour back while the file $CLOCK_BACK
 * exists. A test may not set the machine's own clock. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static time_t seconds_back(void) { return access(getenv("CLOCK_BACK"), F_OK) ? 0 : 3600; }

int clock_gettime(clockid_t clock, struct timespec *time) {
    int result = syscall(SYS_clock_gettime, clock, time);
    if (clock == CLOCK_REALTIME) time->tv_sec -= seconds_back();
    return result;
}

/* The kernel keeps the true time, so a deadline on the wall clock has to be moved for it. */
int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                           const struct timespec *deadline) {
    __typeof__(pthread_cond_timedwait) *wait = dlsym(RTLD_NEXT, "pthread_cond_timedwait");
    struct timespec moved = *deadline;
    if (moved.tv_sec > 1000000000) moved.tv_sec += seconds_back();
    return wait(condition, mutex, &moved);
}
