#include "target/blackwell/blackwell.h"

static bool read_machine(Diag *diag, Target *target) {
    const Resources *memories = &target->machine.memories;
    bool read = target_find(diag, target, memories, "memories", "tmem", &target->tensor_memory);
#define X(name) read = read && target_read_cost(diag, target, #name, &target->name);
    TENSOR_COSTS(X)
#undef X
    if (read)
        target->tensor_columns =
            (int)min_of(memories->at[target->tensor_memory].amount, target->chip->tensor_columns);
    return read;
}

static void place_values(Lowering *l) {
    blackwell_find_residents(l);
    blackwell_choose_lanes(l);
}

static void refine_tasks(Lowering *l) {
    blackwell_choose_polynomial(l);
    blackwell_order_sums(l);
}

static const char *const *wrapper_files(const Kernel *kernel) {
    static const char *const USUAL[] = {"pairs", "tcgen05", "scales", NULL};
    static const char *const WHOLE_ROWS[] = {"pairs", "tcgen05", "scales", "whole_rows", NULL};
    return holds_whole_rows(kernel) ? WHOLE_ROWS : USUAL;
}

const Chip BLACKWELL = {
    .name = "blackwell",
    .machine = "b200",
    .arch = "sm_100a",
    .capability = 100,
    .mma = "tcgen05.mma",
    .most_rows = 128,
    .probe_cols = 256,
    .tensor_columns = 512,
    .extremum_operands = 3,
    .transposes_bytes = true,
    .pairs_floats = true,
    .has_launch_control = true,
    .descriptor_version = 1,
    .constant_bank = {.block = 0x360,
                      .grid = 0x370,
                      .cluster = 0x2A0,
                      .cluster_inverse = 0x2B0,
                      .clusters = 0x2C0,
                      .cluster_blocks = 0x2CC,
                      .clustered = 0x36C,
                      .stack = 0x37C,
                      .parameters = 0x380},
    .wrapper_files = wrapper_files,

    .read_machine = read_machine,

    .offer_splits = blackwell_offer_splits,
    .place_values = place_values,
    .lower_mma = blackwell_lower_mma,
    .lower_carried = blackwell_lower_carried,
    .lower_pending = blackwell_lower_pending,
    .alias_buffers = blackwell_alias_buffers,
    .pair_blocks = blackwell_pair_blocks,
    .refine_tasks = refine_tasks,
    .add_graph_rings = blackwell_add_graph_rings,
    .mma_op = blackwell_mma_op,
    .connect_task = blackwell_connect_task,
    .fit_machine = blackwell_fit_machine,

    .add_rings = blackwell_add_rings,
    .allocate = blackwell_allocate,
    .place_shared = blackwell_place_shared,
    .count_arrivals = blackwell_count_arrivals,
    .check_plan = blackwell_check_plan,

    .emit_macros = blackwell_emit_macros,
    .emit_members = blackwell_emit_members,
    .emit_ring = blackwell_emit_ring,
    .emit_setup = blackwell_emit_setup,
    .emit_mma = blackwell_emit_mma,
    .emit_commit = blackwell_emit_commit,
    .emit_read = blackwell_emit_read,
    .emit_write = blackwell_emit_write,
    .emit_teardown = blackwell_emit_teardown,
};
