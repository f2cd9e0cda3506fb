#include "target/hopper/hopper.h"

static const char *const WRAPPER_FILES[] = {"wgmma", NULL};

const Chip HOPPER = {
    .name = "hopper",
    .arch = "sm_90a",
    .capability = 90,
    .mma = "wgmma",
    .most_rows = 64,
    .probe_cols = 128,
    .extremum_operands = 2,
    .truncates_byte_sums = true,
    .wrapper_files = WRAPPER_FILES,

    .offer_splits = hopper_offer_splits,
    .lower_mma = hopper_lower_mma,
    .refine_tasks = hopper_refine_tasks,
    .mma_op = hopper_mma_op,
    .connect_task = hopper_connect_task,
    .fit_machine = hopper_fit_machine,

    .order_mmas = hopper_find_turns,
    .batch_mmas = hopper_merge_waits,
    .refine_steps = hopper_split_blocks,

    .emit_wrappers = hopper_emit_wrappers,
    .emit_mma = hopper_emit_mma,
    .emit_mma_wait = hopper_emit_wait,
};
