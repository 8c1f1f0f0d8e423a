#include "object/architecture.h"

static const struct family {
    const char *names[8];
    enum pk_architecture architecture;
} families[] = {
    {{"x86_64", "x86_64h", "amd64"}, PK_ARCH_X86_64},
    {{"i386", "i486", "i586", "i686", "x86"}, PK_ARCH_X86},
    {{"aarch64", "arm64", "arm64e", "arm64ec"}, PK_ARCH_AARCH64},
    {{"arm", "armv6", "armv7", "armv7s", "armv7k", "thumb", "thumbv7"}, PK_ARCH_OTHER},
    {{"ppc", "powerpc"}, PK_ARCH_OTHER},
    {{"ppc64", "powerpc64", "ppc64le", "powerpc64le"}, PK_ARCH_OTHER},
    {{"mips", "mipsel", "mips64", "mips64el"}, PK_ARCH_OTHER},
    {{"riscv", "riscv32", "riscv64"}, PK_ARCH_OTHER},
    {{"loongarch", "loongarch32", "loongarch64"}, PK_ARCH_OTHER},
    {{"s390x", "systemz"}, PK_ARCH_OTHER},
};

static const struct family *family_of(const char *name) {
    for (size_t i = 0; i < PK_COUNT_OF(families); i++)
        for (const char *const *known = families[i].names; *known; known++)
            if (strcmp(*known, name) == 0) return &families[i];
    return NULL;
}

bool pk_architectures_agree(const char *a, const char *b) {
    const struct family *family = family_of(a);
    return family ? family == family_of(b) : strcmp(a, b) == 0;
}

enum pk_architecture pk_architecture_named(const char *name) {
    const struct family *family = family_of(name);
    return family ? family->architecture : PK_ARCH_OTHER;
}
