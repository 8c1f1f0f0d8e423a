/* What each target does with an input. fuzz.h explains the tables. */
#include "base/num.h"
#include "fuzz.h"

#define INSTR "merge -j=1 --instr --keep-vtable-symbols "
#define INSTR_READ INSTR "OUT -o AGAIN"
#define HEAP "merge -j=1 --instr --profiled-binary=heap "
#define HEAP_READ "show --memory OUT -o AGAIN"
#define SAMPLE "merge -j=1 --sample "
#define SAMPLE_READ SAMPLE "OUT -o AGAIN"
#define GEN "gen --format=text -o OUT "
/* Whatever paths a program's debug information holds, they lead to no file. */
#define NO_SOURCES " --source-prefix=/=absent/ --source-prefix==absent"

static const struct fuzz_step instr_steps[] = {
    {INSTR "IN -o OUT", .call = fuzz_has_no_empty_traces, .read_back = INSTR_READ " --text",
     .is_lossless = true},
    {INSTR "IN --text -o OUT", .read_back = INSTR_READ},
    {INSTR "IN --llvm-version=11 --sparse -o OUT", .read_back = INSTR_READ},
    {INSTR "IN --llvm-version=23 -o OUT", .read_back = INSTR_READ},
    {INSTR "IN IN --scale=7/3 --renames=renames.txt -o OUT", .read_back = INSTR_READ},
    {INSTR "ir.profraw IN ir.profraw --failure-mode=all -o OUT", .read_back = INSTR_READ},
    {"merge IN --intermediate -o OUT", .read_back = INSTR_READ},
    {.call = fuzz_read_running_sum, .needs = "PKWATCH"},
    {.command = INSTR "IN --subtract=ir.profraw --supplement-instr-with-sample=flat.txt -o OUT"},
    {.command =
         "show --instr IN --all-functions --counts --ic-targets --memop-sizes --show-vtables --binary-ids "
         "--profile-version --temporal-profile-traces --detailed-summary --topn=3 -o OUT"},
    {.command = "show --instr IN --showcs --hot-func-list --covered -o OUT"},
    {.command = "overlap --instr IN ir.profraw --value-cutoff=1 -o OUT"},
    {.command = "order -j=1 IN -o OUT"},
    {.command = "top IN -o OUT"},
    {.command = "diff IN ir.profraw --json -o OUT"},
    {.command = "graph IN --format=dot -o OUT"},
    {.command = "export IN --format=csv -o OUT"},
    {.command = INSTR "IN --binary-file=correlated -o OUT"},
};

static const struct fuzz_step memprof_steps[] = {
    {HEAP "IN --memprof-version=0 -o OUT", .read_back = HEAP_READ},
    {HEAP "IN --memprof-version=1 -o OUT", .read_back = HEAP_READ},
    {HEAP "IN --memprof-version=2 -o OUT", .read_back = HEAP_READ},
    {HEAP "IN --memprof-version=3 --memprof-full-schema -o OUT", .read_back = HEAP_READ},
    {HEAP "IN IN --memprof-version=4 --memprof-use-hot-hints -o OUT", .read_back = HEAP_READ},
};

static const struct fuzz_step sample_steps[] = {
    {SAMPLE "IN --extbinary-write-vtable-type-prof -o OUT", .call = fuzz_suits_extbinary,
     .read_back = SAMPLE_READ " --text", .is_lossless = true},
    {SAMPLE "IN --text -o OUT", .read_back = SAMPLE_READ " --text", .is_lossless = true},
    {SAMPLE "IN --binary -o OUT", .read_back = SAMPLE_READ},
    {SAMPLE "IN --gcc -o OUT", .read_back = SAMPLE_READ},
    {SAMPLE "IN --use-md5 --compress-all-sections --split-layout -o OUT", .read_back = SAMPLE_READ},
    {SAMPLE "IN IN --llvm-version=13 --scale=7/3 --renames=renames.txt -o OUT", .read_back = SAMPLE_READ},
    {SAMPLE "IN flat.txt --output-size-limit=500 --profile-isfs -o OUT", .read_back = SAMPLE_READ},
    {SAMPLE "IN --convert-sample-profile-layout=nest -o OUT", .read_back = SAMPLE_READ},
    {SAMPLE "IN --convert-sample-profile-layout=flat -o OUT", .read_back = SAMPLE_READ},
    {SAMPLE "IN --sample-merge-cold-context --sample-trim-cold-context -o OUT", .read_back = SAMPLE_READ},
    {SAMPLE "IN --intermediate -o OUT", .read_back = SAMPLE_READ},
    {.command = SAMPLE "IN --function=main|fn --subtract=flat.txt -o OUT"},
    {.command = "check --sample IN --binary=lines -o OUT"},
    {.command = "annotate --sample IN --binary=lines -o OUT" NO_SOURCES},
    {.command = "show --sample IN --show-prof-sym-list --detailed-summary --hot-func-list -o OUT"},
    {.command = "show --sample IN --json -o OUT"},
    {.command = "show --sample IN --function=main -o OUT"},
    {.command = "show --sample IN --show-sec-info-only -o OUT"},
    {.command = "overlap --sample IN flat.txt --similarity-cutoff=900000 -o OUT"},
    {.command = "top --sample IN -o OUT"},
    {.command = "diff --sample IN flat.txt --json -o OUT"},
    {.command = "graph --sample IN --view=order -o OUT"},
    {.command = "graph --sample IN --view=contexts --format=dot -o OUT"},
    {.command = "export --sample IN --format=folded -o OUT"},
    {.command = "prefetch --sample IN -o OUT"},
    {.command = GEN "--binary=probes --llvm-sample-profile IN"},
};

static const struct fuzz_step recording_steps[] = {
    {GEN "--binary=lines --perfdata IN", .needs = "PERFILE2"},
    {GEN "--binary=probes --perfdata IN", .needs = "PERFILE2"},
    {GEN "--binary=lines --perfdata IN --kernel --pid=1 --show-mmap-events", .needs = "PERFILE2"},
    {.call = fuzz_read_directory, .needs = FUZZ_NEXT_FILE},
    {GEN "--binary=lines --perfscript IN --filter-build-id=ff00", .needs = "ff00:0x"},
    {.command = GEN "--binary=lines --perfscript IN"},
    {.command = GEN "--binary=probes --perfscript IN"},
    {GEN "--binary=probes --perfscript IN --skip-symbolization",
     .read_back = "gen --binary=probes --unsymbolized-profile OUT --skip-symbolization -o AGAIN"},
    {GEN "--binary=lines --perfscript=lines.perf --data-access-perftrace IN", .needs = "addr: "},
    {GEN "--binary=lines --unsymbolized-profile IN", .needs = "->"},
    {GEN "--binary=probes --unsymbolized-profile IN", .needs = "->"},
};

static const struct fuzz_step object_steps[] = {
    {"check covered.profraw --binary IN -o OUT", .needs = "prf"},
    {.call = fuzz_read_dwarf, .needs = "debug_info"},
};

static const struct fuzz_step elf_steps[] = {
    {.call = fuzz_read_dwarf, .needs = "debug_info"},
    {.call = fuzz_read_probes, .needs = ".pseudo_probe"},
    {GEN "--binary IN --perfscript=lines.perf", .needs = "debug_info"},
    {GEN "--binary IN --perfscript=probes.perf", .needs = ".pseudo_probe"},
    {GEN "--binary IN --show-disassembly-only --show-source-locations --show-pseudo-probe",
     .needs = ".pseudo_probe"},
    {"gen --format=propeller -o OUT --symbol-order AGAIN --binary IN --perfscript=lines.perf",
     .needs = "bb_addr_map"},
    {"gen --format=bolt -o OUT --binary IN --perfscript=lines.perf", .needs = ".symtab"},
    {"order lines.txt --binary IN -o OUT", .needs = ".symtab"},
    {"check lines.txt --binary IN -o OUT", .needs = "debug_info"},
    {"check probes.txt --binary IN -o OUT", .needs = ".pseudo_probe"},
    {"check covered.profraw --binary IN -o OUT", .needs = "__llvm_prf_data"},
    {"annotate lines.txt --binary IN -o OUT" NO_SOURCES, .needs = "debug_line"},
    {"annotate lines.txt --binary IN --blocks --function=main -o OUT", .needs = "debug_line"},
    {"annotate covered.profraw --binary IN -o OUT" NO_SOURCES, .needs = "__llvm_covfun"},
    {"annotate covered.profraw --binary IN --json -o OUT" NO_SOURCES, .needs = "__llvm_covmap"},
    {INSTR "correlated.profraw --binary-file IN -o OUT", .needs = "__llvm_covdata"},
    {INSTR "described.profraw --debug-info IN -o OUT", .needs = "Num Counters"},
    {"show --debug-info IN --show-format=yaml -o OUT", .needs = "Num Counters"},
};

static const struct fuzz_step coverage_steps[] = {
    {.call = fuzz_write_coverage, .needs = "__llvm_covmap"},
    {.call = fuzz_apply_patch, .needs = "@@ "},
};

/* Manglings, and the files that list names, paths or flags. */
static const struct fuzz_step name_steps[] = {
    {.call = fuzz_read_manglings, .needs = "_"},
    {.command = SAMPLE "mangled.txt --itanium-remapping-file IN --text -o OUT"},
    {SAMPLE "mangled.txt --itanium-remapping-file=rules.txt --new-symbols IN --text -o OUT", .needs = "_Z"},
    {"merge -j=1 --dump-input-file-list -f IN", .call = fuzz_stays_in_directory},
    {.call = fuzz_read_response_file},
    {SAMPLE "flat.txt --prof-sym-list IN -o OUT", .read_back = "show OUT --show-prof-sym-list -o AGAIN"},
    {SAMPLE "flat.txt --remapping-file IN -o OUT", .read_back = SAMPLE_READ},
    {INSTR "ir.profraw --renames IN -o OUT", .read_back = INSTR_READ},
    {"prefetch --from IN -o OUT", .read_back = "prefetch OUT -o AGAIN"},
};

#define STEPS(table) .steps = (table), .n_steps = PK_COUNT_OF(table)
const struct fuzz_target fuzz_targets[] = {
    {"instr", {.command = INSTR "IN --text -o OUT"}, STEPS(instr_steps)},
    {"memprof", {.command = "show --memory --profiled-binary=heap IN -o OUT"}, STEPS(memprof_steps)},
    {"sample", {.command = SAMPLE "IN --text -o OUT"}, STEPS(sample_steps)},
    {"recording", STEPS(recording_steps)},
    {"elf", {.call = fuzz_read_object}, STEPS(elf_steps)},
    {"objects", {.call = fuzz_read_object}, STEPS(object_steps)},
    {"coverage", STEPS(coverage_steps)},
    {"names", STEPS(name_steps)},
};
const size_t fuzz_n_targets = PK_COUNT_OF(fuzz_targets);
