/* The types and flags of the sections of an extensible binary file. binary.h describes their content. */
#ifndef PK_SAMPLE_FORMATS_SECTIONS_H
#define PK_SAMPLE_FORMATS_SECTIONS_H

#include <stdint.h>

enum pk_section_type {
    PK_SECTION_SUMMARY = 1,
    PK_SECTION_NAMES = 2,
    PK_SECTION_SYMBOLS = 3,
    PK_SECTION_OFFSETS = 4,
    PK_SECTION_METADATA = 5,
    PK_SECTION_CONTEXTS = 6,
    PK_SECTION_FUNCTIONS = 32,
};

/* The low half of the flags is for any section, and the high half has its meaning by type. */
#define PK_SECTION_BIT(n) (UINT64_C(1) << (n))
#define PK_SECTION_COMPRESSED PK_SECTION_BIT(0)
#define PK_SECTION_FLAT PK_SECTION_BIT(1)
#define PK_SUMMARY_PARTIAL PK_SECTION_BIT(32)
#define PK_SUMMARY_CONTEXTS PK_SECTION_BIT(33)
#define PK_SUMMARY_FLOW_SENSITIVE PK_SECTION_BIT(34)
#define PK_SUMMARY_PREINLINED PK_SECTION_BIT(36)
#define PK_SUMMARY_VTABLES PK_SECTION_BIT(37)
#define PK_NAMES_MD5 PK_SECTION_BIT(32)
#define PK_NAMES_FIXED_MD5 PK_SECTION_BIT(33)
#define PK_NAMES_UNIQUE_SUFFIX PK_SECTION_BIT(34)
#define PK_OFFSETS_ORDERED PK_SECTION_BIT(32)
#define PK_METADATA_CHECKSUMS PK_SECTION_BIT(32)
#define PK_METADATA_ATTRIBUTES PK_SECTION_BIT(33)

#endif
