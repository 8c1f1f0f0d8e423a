#include "os/terminal.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

bool pk_os_is_terminal(int fd) {
    return isatty(fd);
}

bool pk_os_is_screen(int fd) {
    const char *name = getenv("TERM");
    return name && *name && strcmp(name, "dumb") != 0 && pk_os_is_terminal(fd);
}

unsigned pk_os_terminal_columns(int fd) {
    struct winsize window;
    return ioctl(fd, TIOCGWINSZ, &window) == 0 ? window.ws_col : 0;
}

bool pk_os_is_in_background(int fd) {
    pid_t foreground = tcgetpgrp(fd);
    return foreground > 0 && foreground != getpgrp();
}
