#include "analysis/llvm/memberships.h"
#include "unit.h"

enum {
    MAX_ITEMS = 80,
    N_GROUPS = 70
};

struct item {
    uint32_t *groups, n_groups;
};

static bool has(const pk_item_bits *set, uint32_t item) {
    return set[item / PK_BLOCK_ITEMS] >> item % PK_BLOCK_ITEMS & 1;
}

/* Beside plain sums over the items' lists, of the groups that have more than one of the items but not all. */
static void check_sums(const struct pk_memberships *m, const struct pk_bit_tables *tables,
                       const struct item *items, const pk_item_bits *on_right, uint64_t *seed) {
    uint32_t sizes[N_GROUPS] = {0}, n_kept = 0;
    for (uint32_t i = 0; i < m->n_items; i++)
        for (uint32_t g = 0; g < items[i].n_groups; g++) sizes[items[i].groups[g]]++;
    struct pk_gains of_all[N_GROUPS] = {0}, of_kept[N_GROUPS];
    for (uint32_t g = 0; g < N_GROUPS; g++) {
        if (sizes[g] < 2 || sizes[g] == m->n_items) continue;
        for (int side = 0; side < 2; side++) of_all[g].leaving[side] = (float)(int32_t)next_random(seed) / 7;
        assert_int_equal(m->group_sizes[n_kept], sizes[g]);
        of_kept[n_kept++] = of_all[g];
    }
    assert_int_equal(m->n_groups, n_kept);
    for (enum pk_cpu_level level = PK_CPU_PORTABLE; level <= pk_cpu_level(); level++) {
        float sums[MAX_ITEMS];
        pk_memberships_sum(level, m, tables, on_right, of_kept, sums);
        for (uint32_t i = 0; i < m->n_items; i++) {
            float sum = 0;
            for (uint32_t g = 0; g < items[i].n_groups; g++)
                sum += of_all[items[i].groups[g]].leaving[has(on_right, i)];
            assert_true(sums[i] == sum);
        }
    }
}

static void every_kernel_sums_a_range_and_a_part_of_it_in_order(void **state) {
    (void)state;
    static struct pk_bit_tables tables;
    pk_bit_tables_init(&tables);
    uint64_t seed = 1;
    struct pk_arena arena = {0};
    struct pk_block_maker maker;
    assert_true(pk_block_maker_init(&maker, &tables, N_GROUPS, &arena));
    unsigned n_as_lists = 0;
    for (uint32_t n = 1; n <= MAX_ITEMS; n++) {
        uint32_t groups[MAX_ITEMS][N_GROUPS], n_chosen = 0, counts[N_GROUPS] = {0};
        struct item items[MAX_ITEMS], chosen[MAX_ITEMS];
        pk_item_bits none[MAX_ITEMS / PK_BLOCK_ITEMS] = {0}, set[MAX_ITEMS / PK_BLOCK_ITEMS] = {0};
        for (uint32_t i = 0; i < n; i++) {
            items[i] = (struct item){.groups = groups[i]};
            for (uint32_t g = 0; g < N_GROUPS; g++)
                if (next_random(&seed) % (n % 2 ? 16 : 100) < g * 7 % 17) groups[i][items[i].n_groups++] = g;
            if (next_random(&seed) % 3 == 0) continue;
            set[i / PK_BLOCK_ITEMS] |= 1U << i % PK_BLOCK_ITEMS;
            chosen[n_chosen++] = items[i];
        }
        uint32_t members[N_GROUPS][MAX_ITEMS];
        struct pk_partition_group by_group[N_GROUPS];
        for (uint32_t g = 0; g < N_GROUPS; g++)
            by_group[g] = (struct pk_partition_group){.items = members[g]};
        for (uint32_t i = n; i-- > 0;)
            for (const uint32_t *g = items[i].groups; g < items[i].groups + items[i].n_groups; g++)
                members[*g][by_group[*g].n_items++] = i;
        struct pk_memberships whole, part;
        assert_true(pk_memberships_of_groups(&whole, by_group, N_GROUPS, n));
        n_as_lists += whole.lists != NULL;
        check_sums(&whole, &tables, items, set, &seed);
        pk_memberships_recount(pk_cpu_level(), &whole, none, set, counts);
        assert_true(pk_memberships_of_part(&part, &maker, &whole, set, n_chosen, counts));
        if (part.n_groups) check_sums(&part, &tables, chosen, set, &seed);
        pk_memberships_recount(PK_CPU_PORTABLE, &whole, set, none, counts);
        for (uint32_t g = 0; g < N_GROUPS; g++) assert_int_equal(counts[g], 0);
        pk_memberships_deinit(&whole);
        pk_memberships_deinit(&part);
    }
    assert_in_range(n_as_lists, MAX_ITEMS / 4, 3 * MAX_ITEMS / 4);
    pk_arena_deinit(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_kernel_sums_a_range_and_a_part_of_it_in_order)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
