/* A binary's DWARF, versions 2 to 5, whether in the binary, in a separate file, or split into .dwo files or a
 * .dwp package. Each unit is indexed once, when first needed. Addresses are link-time addresses.
 *
 * Strings have a NUL after them, are empty when unknown, and are valid until pk_dwarf_close. Errors name the
 * file. One thread at a time. */
#ifndef PK_PROGRAM_DWARF_H
#define PK_PROGRAM_DWARF_H

#include "object/search.h"

struct pk_dwarf;

/* Borrows `binary`, which must outlive the result. `search` may be NULL. A binary with no debug information
 * gives PK_ERR_FOREIGN, and a machine without libdw gives PK_ERR_UNSUPPORTED. */
struct pk_dwarf *pk_dwarf_open(struct pk_object *binary, const struct pk_debug_search *search,
                               struct pk_error *err);
void pk_dwarf_close(struct pk_dwarf *dwarf);

/* The file that holds the DWARF, and so the symbols of a stripped binary. It may be the binary itself. */
struct pk_object *pk_dwarf_file(const struct pk_dwarf *dwarf);

/* See pk_program_gcc_release. */
bool pk_dwarf_gcc_release(struct pk_dwarf *dwarf, unsigned *release, struct pk_error *err);
bool pk_dwarf_gcc_release_at(struct pk_dwarf *dwarf, uint64_t address, unsigned *release,
                             struct pk_error *err);

/* A function as the source declares it. */
struct pk_dwarf_declaration {
    struct pk_str linkage_name; /* the short name where there is no other, as in C */
    struct pk_str name;
    uint32_t first_line;
};

/* A place in a function: that of the instruction in the innermost frame, that of a call in the others. */
struct pk_dwarf_frame {
    struct pk_dwarf_declaration function;
    struct pk_str file; /* joined to the directory of the compilation */
    uint32_t line, column, discriminator;
};

struct pk_inline_stack {
    const struct pk_dwarf_frame *frames; /* innermost first; valid until the next pk_dwarf_symbolize */
    size_t depth;                        /* 0 where DWARF says nothing of the address */
    uint64_t end; /* the stack is the same from the address asked for up to, not including, this one */
};

/* What llvm-symbolizer reads from DWARF. Code that has lines but no function gets one nameless frame. */
bool pk_dwarf_symbolize(struct pk_dwarf *dwarf, uint64_t address, struct pk_inline_stack *stack,
                        struct pk_error *err);

/* Returns false when memory is out. `place` has no function. */
typedef bool pk_dwarf_statement_fn(void *context, uint64_t address, const struct pk_dwarf_frame *place);
/* Visits the starts of statements in [start, end), which is a part of one function. gcc marks each where it
 * belongs in the control flow, wherever its instructions went, so several may have one address. */
bool pk_dwarf_visit_statements(struct pk_dwarf *dwarf, uint64_t start, uint64_t end,
                               pk_dwarf_statement_fn *visit, void *context, struct pk_error *err);

/* Both functions return false when memory is out. */
struct pk_frame_visitor {
    /* Hears of each function's own code and of each inlined copy. Sets `*tag` to other than 0 to hear
     * more. */
    bool (*choose)(void *context, const struct pk_dwarf_declaration *function, uint64_t *tag);
    /* Hears of each row of lines in that code, and of each call that was inlined there. */
    bool (*visit)(void *context, uint64_t tag, const struct pk_dwarf_frame *frame, bool is_prologue);
    void *context;
};

/* Visits every frame of every inline stack, much quicker than by their addresses. The lines of a unit are
 * read only if one of its functions is chosen. Passes over the units that were visited before. */
bool pk_dwarf_visit_frames(struct pk_dwarf *dwarf, const struct pk_frame_visitor *visitor,
                           struct pk_error *err);

/* The same for only the unit that holds the address. */
bool pk_dwarf_visit_frames_near(struct pk_dwarf *dwarf, uint64_t address,
                                const struct pk_frame_visitor *visitor, struct pk_error *err);

/* Whether that would visit a unit. */
bool pk_dwarf_awaits_visit(const struct pk_dwarf *dwarf, uint64_t address);

struct pk_address_range {
    uint64_t start, end;
};

struct pk_dwarf_function {
    struct pk_dwarf_declaration declaration;
    const struct pk_address_range *ranges; /* at least one, in DWARF's order */
    size_t n_ranges;
};

/* Every function that has code of its own, in DWARF's order, without those that the linker discarded. Names
 * can repeat, and so can ranges where the linker folded functions. The array belongs to `dwarf`. */
bool pk_dwarf_functions(struct pk_dwarf *dwarf, const struct pk_dwarf_function **functions, size_t *count,
                        struct pk_error *err);

/* A DW_TAG_LLVM_annotation, such as "CFG Hash". */
struct pk_dwarf_annotation {
    struct pk_str name;
    bool is_number;
    uint64_t number;
    struct pk_str text;
};

struct pk_dwarf_variable {
    struct pk_str name;
    bool has_address;
    uint64_t address;
    const struct pk_dwarf_annotation *annotations; /* valid during the visit only */
    size_t n_annotations;
    struct pk_dwarf_declaration function; /* its parent */
    struct pk_str function_file, build_directory;
    uint64_t function_address; /* 0 if the parent has no DW_AT_low_pc */
};

/* Returns false, with `err` filled, to stop. */
typedef bool pk_dwarf_variable_fn(void *context, const struct pk_dwarf_variable *variable,
                                  struct pk_error *err);

/* Visits, in DWARF's order, each variable that has children, whose parent is a function and whose name starts
 * with `prefix`, such as "__profc_". The function's declaration and file take time to find, and are filled
 * only `with_sources`. */
bool pk_dwarf_visit_variables(struct pk_dwarf *dwarf, const char *prefix, bool with_sources,
                              pk_dwarf_variable_fn *visit, void *context, struct pk_error *err);

#endif
