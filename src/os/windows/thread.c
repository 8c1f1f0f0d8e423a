/* Slim locks and condition variables start as all zeros. */
#include "os/thread.h"

#include <process.h>

#include "base/num.h"
#include "os/common/native.h"
#include "os/windows/win32.h"

void pk_os_lock(struct pk_os_mutex *mutex) {
    AcquireSRWLockExclusive((SRWLOCK *)mutex);
}

void pk_os_unlock(struct pk_os_mutex *mutex) {
    ReleaseSRWLockExclusive((SRWLOCK *)mutex);
}

void pk_os_wait(struct pk_os_condition *condition, struct pk_os_mutex *mutex) {
    SleepConditionVariableSRW((CONDITION_VARIABLE *)condition, (SRWLOCK *)mutex, INFINITE, 0);
}

void pk_os_wait_ms(struct pk_os_condition *condition, struct pk_os_mutex *mutex, int64_t duration_ms) {
    DWORD timeout_ms = (DWORD)PK_MIN(PK_MAX(duration_ms, 0), INFINITE - 1);
    SleepConditionVariableSRW((CONDITION_VARIABLE *)condition, (SRWLOCK *)mutex, timeout_ms, 0);
}

void pk_os_wake_all(struct pk_os_condition *condition) {
    WakeAllConditionVariable((CONDITION_VARIABLE *)condition);
}

static unsigned __stdcall run_thread(void *argument) {
    struct pk_os_thread *thread = argument;
    thread->run(thread->context);
    return 0;
}

bool pk_os_thread_start(struct pk_os_thread *thread) {
    thread->handle =
        _beginthreadex(NULL, PK_STACK_BYTES, run_thread, thread, STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    return thread->handle != 0;
}

void pk_os_thread_join(struct pk_os_thread *thread) {
    WaitForSingleObject((HANDLE)thread->handle, INFINITE);
    CloseHandle((HANDLE)thread->handle);
}

/* Those of the process's own group, which holds at most 64. The mask is empty if it spans several groups. */
unsigned pk_os_processor_count(void) {
    DWORD_PTR allowed, present;
    if (GetProcessAffinityMask(GetCurrentProcess(), &allowed, &present) && allowed)
        return (unsigned)__builtin_popcountll(allowed);
    return PK_MAX(GetActiveProcessorCount(ALL_PROCESSOR_GROUPS), 1);
}
