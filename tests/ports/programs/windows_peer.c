/* Another program on Windows.
 *
 *   hold FILE SHARING   opens the file, sharing any of r, w and d. At the end of its input, prints what it
 * holds. echo STATUS WORD... prints each word and a variable, and ends with that status. upper copies its
 * input in capitals. */
#include <ctype.h>
#include <fcntl.h>
#include <io.h>
#include <stdio.h>
#include <wchar.h>
#include <windows.h>

static int hold(const wchar_t *path, const wchar_t *sharing) {
    DWORD mode = (wcschr(sharing, 'r') ? FILE_SHARE_READ : 0) |
                 (wcschr(sharing, 'w') ? FILE_SHARE_WRITE : 0) |
                 (wcschr(sharing, 'd') ? FILE_SHARE_DELETE : 0);
    HANDLE file = CreateFileW(path, GENERIC_READ, mode, NULL, OPEN_EXISTING, 0, NULL);
    if (file == INVALID_HANDLE_VALUE) return 1;
    puts("ready");
    fflush(stdout);
    while (getchar() != EOF) continue;
    char bytes[1 << 16];
    DWORD size;
    if (!ReadFile(file, bytes, sizeof bytes, &size, NULL)) return 1;
    fwrite(bytes, 1, size, stdout);
    return 0;
}

static void print_line(const wchar_t *text) {
    char narrow[1024] = "";
    if (text) WideCharToMultiByte(CP_UTF8, 0, text, -1, narrow, sizeof narrow, NULL, NULL);
    puts(narrow);
}

int wmain(int argc, wchar_t **argv) {
    _setmode(0, _O_BINARY);
    _setmode(1, _O_BINARY);
    if (argc == 4 && wcscmp(argv[1], L"hold") == 0) return hold(argv[2], argv[3]);
    if (argc >= 3 && wcscmp(argv[1], L"echo") == 0) {
        for (int i = 3; i < argc; i++) print_line(argv[i]);
        print_line(_wgetenv(L"PEER_SETTING"));
        return _wtoi(argv[2]);
    }
    for (int c; (c = getchar()) != EOF;) putchar(toupper(c));
    return 0;
}
