// A coroutine without a stack, which three processes resume.
#include <coroutine>
#include <sys/wait.h>
#include <unistd.h>

static volatile int sink, yes = 1;

struct Task {
    struct promise_type {
        Task get_return_object() {
            return {std::coroutine_handle<promise_type>::from_promise(*this)};
        }
        static std::suspend_never initial_suspend() {
            return {};
        }
        static std::suspend_never final_suspend() noexcept {
            return {};
        }
        void return_void() {
        }
        void unhandled_exception() {
        }
    };
    std::coroutine_handle<> handle;
};

static Task run() {
    co_await std::suspend_always{};
    if (yes)
        sink = 1; // resumed = 3
    else
        sink = 2; // resumed = 0
}

int main() {
    Task task = run();
    for (int i = 0; i < 2 && fork() != 0; i++) wait(nullptr);
    task.handle.resume();
}
