/* The physical limit of a merge: reads every input and sums its words.
 * usage: floor FILE... */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv) {
    static uint64_t words[1 << 14];
    uint64_t sum = 0;
    for (int i = 1; i < argc; i++) {
        int fd = open(argv[i], O_RDONLY);
        if (fd < 0) {
            perror(argv[i]);
            return 1;
        }
        ssize_t n_bytes;
        while ((n_bytes = read(fd, words, sizeof words)) > 0)
            for (size_t word = 0; word < (size_t)n_bytes / sizeof *words; word++) sum += words[word];
        close(fd);
    }
    printf("%" PRIx64 "\n", sum);
    return 0;
}
