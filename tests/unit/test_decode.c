
#include "base/num.h"
#include "program/decode.h"
#include "unit.h"

enum {
    ADDRESS = 0x1000
};

static void classifies_x86(void **state) {
    (void)state;
    static const struct {
        const char *code;
        uint8_t length;
        enum pk_flow flow;
        uint64_t target;
    } cases[] = {
        {"\x48\x89\xe5", 3, PK_FLOW_NEXT, 0},
        {"\x0f\x05", 2, PK_FLOW_NEXT, 0},                     /* syscall */
        {"\x48\x8d\x05\x10\x00\x00\x00", 7, PK_FLOW_NEXT, 0}, /* lea 0x10(%rip) */
        {"\x75\xfc", 2, PK_FLOW_BRANCH, 0xffe},
        {"\xe2\x02", 2, PK_FLOW_BRANCH, 0x1004}, /* loop */
        {"\xe9\x00\x01\x00\x00", 5, PK_FLOW_JUMP, 0x1105},
        {"\x3e\xff\xe0", 3, PK_FLOW_INDIRECT_JUMP, 0},
        {"\xe8\xfb\xfe\xff\xff", 5, PK_FLOW_CALL, 0xf00},
        {"\xff\x15\x10\x00\x00\x00", 6, PK_FLOW_INDIRECT_CALL, 0},
        {"\xf3\xc3", 2, PK_FLOW_RETURN, 0},
        {"\x0f\x0b", 2, PK_FLOW_TRAP, 0},
        {"\x06", 1, PK_FLOW_INVALID, 0},
    };
    struct pk_error err;
    struct pk_decoder *decoder = pk_decoder_open(PK_ARCH_X86_64, &err);
    assert_non_null(decoder);
    for (size_t i = 0; i < PK_COUNT_OF(cases); i++) {
        struct pk_instruction got =
            pk_decode(decoder, (const uint8_t *)cases[i].code, cases[i].length, ADDRESS);
        assert_int_equal(got.length, cases[i].length);
        assert_int_equal(got.flow, cases[i].flow);
        assert_int_equal(got.target, cases[i].target);
    }
    assert_int_equal(pk_decode(decoder, (const uint8_t *)"\xe8\x01", 2, ADDRESS).flow, PK_FLOW_INVALID);
    assert_true(pk_decode(decoder, (const uint8_t *)"\x0f\x1f\x00", 3, ADDRESS).is_nop);
    assert_string_equal(pk_disassemble(decoder, (const uint8_t *)"\x75\xfc", 2, ADDRESS).text, "jnz 0xffe");
    pk_decoder_close(decoder);
}

static void classifies_aarch64(void **state) {
    (void)state;
    static const struct {
        uint32_t word;
        enum pk_flow flow;
        uint64_t target;
    } cases[] = {
        {0x91000400, PK_FLOW_NEXT, 0},          /* add */
        {0xd4000001, PK_FLOW_NEXT, 0},          /* svc */
        {0xd503245f, PK_FLOW_NEXT, 0},          /* bti c */
        {0x17ffffff, PK_FLOW_JUMP, 0xffc},      /* b */
        {0x94000002, PK_FLOW_CALL, 0x1008},     /* bl */
        {0x54ffffc1, PK_FLOW_BRANCH, 0xff8},    /* b.ne */
        {0xb4000080, PK_FLOW_BRANCH, 0x1010},   /* cbz */
        {0x370fffe0, PK_FLOW_BRANCH, 0xffc},    /* tbnz */
        {0x54000050, PK_FLOW_BRANCH, 0x1008},   /* bc.eq */
        {0x74622001, PK_FLOW_BRANCH, 0xc00},    /* cbhs */
        {0xf5df9fe3, PK_FLOW_BRANCH, 0x13fc},   /* cbeq with a constant */
        {0x7422ffc1, PK_FLOW_BRANCH, 0xff8},    /* cbhge */
        {0xd61f0200, PK_FLOW_INDIRECT_JUMP, 0}, /* br */
        {0xd71f0801, PK_FLOW_INDIRECT_JUMP, 0}, /* braa */
        {0xd63f0100, PK_FLOW_INDIRECT_CALL, 0}, /* blr */
        {0xd63f081f, PK_FLOW_INDIRECT_CALL, 0}, /* blraaz */
        {0xd65f03c0, PK_FLOW_RETURN, 0},        /* ret */
        {0xd65f0bff, PK_FLOW_RETURN, 0},        /* retaa */
        {0x5500003f, PK_FLOW_RETURN, 0},        /* retaasppc */
        {0x5520005f, PK_FLOW_RETURN, 0},        /* retabsppc */
        {0xd65f0fe3, PK_FLOW_RETURN, 0},        /* retabsppcr */
        {0xf380003f, PK_FLOW_NEXT, 0},          /* autiasppc */
        {0xd4200020, PK_FLOW_TRAP, 0},          /* brk */
    };
    struct pk_error err;
    struct pk_decoder *decoder = pk_decoder_open(PK_ARCH_AARCH64, &err);
    assert_non_null(decoder);
    for (size_t i = 0; i < PK_COUNT_OF(cases); i++) {
        uint8_t code[4];
        pk_store_le32(code, cases[i].word);
        struct pk_instruction got = pk_decode(decoder, code, sizeof code, ADDRESS);
        assert_int_equal(got.length, 4);
        assert_int_equal(got.flow, cases[i].flow);
        assert_int_equal(got.target, cases[i].target);
    }
    pk_decoder_close(decoder);
}

static void refuses_other_machines(void **state) {
    (void)state;
    struct pk_error err;
    assert_null(pk_decoder_open(PK_ARCH_OTHER, &err));
    assert_int_equal(err.code, PK_ERR_UNSUPPORTED);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(classifies_x86),
        cmocka_unit_test(classifies_aarch64),
        cmocka_unit_test(refuses_other_machines),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
