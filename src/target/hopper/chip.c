#include "target/hopper/hopper.h"

static const char *const *wrapper_files(const Kernel *kernel) {
    static const char *const FILES[] = {"wgmma", NULL};
    (void)kernel;
    return FILES;
}

static bool read_machine(Diag *diag, Target *target) {
    bool read = true;
#define X(name) read = read && target_read_later_cost(diag, target, #name, &target->name);
    REGISTER_MMA_COSTS(X)
#undef X
    return read;
}

const Chip HOPPER = {
    .name = "hopper",
    .machine = "h100",
    .arch = "sm_90a",
    .capability = 90,
    .mma = "wgmma",
    .most_rows = 64,
    .probe_cols = 128,
    .extremum_operands = 2,
    .truncates_byte_sums = true,
    .beside_accumulators = 26,
    .constant_bank = {.block = 0,
                      .grid = 0xC,
                      .cluster = 0x144,
                      .cluster_inverse = 0x150,
                      .clusters = 0x15C,
                      .cluster_blocks = 0x188,
                      .clustered = 0x140,
                      .stack = 0x28,
                      .parameters = 0x210},
    .wrapper_files = wrapper_files,

    .read_machine = read_machine,

    .offer_splits = hopper_offer_splits,
    .lower_mma = hopper_lower_mma,
    .refine_tasks = hopper_refine_tasks,
    .mma_op = hopper_mma_op,
    .connect_task = hopper_connect_task,
    .fit_machine = hopper_fit_machine,

    .order_mmas = hopper_find_turns,
    .batch_mmas = hopper_merge_waits,

    .emit_wrappers = hopper_emit_wrappers,
    .emit_mma = hopper_emit_mma,
    .emit_mma_wait = hopper_emit_wait,
};
