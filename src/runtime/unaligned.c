#include "runtime/unaligned.h"

#include "base/integer.h"
#include "runtime/array.h"

// Cycles of a warp, from the replay: for each instruction of `load_box` that copies, and of `store_box`.
enum { PIECE_CYCLES = 26, ELEMENT_CYCLES = 20 };
// The bytes of a lane's piece, and the words that it has in flight if it must put them together.
enum { WIDE_PIECE = 8, WORD = 4, WORDS_IN_FLIGHT = 8 };

// The bytes by which a row is longer than a multiple of 16; 0 if the lowering knew of them.
static int odd_bytes(const Kernel *kernel, TensorId index) {
    const Program *program = kernel->program;
    const Tensor *tensor = &program->tensors.at[index];
    ValueId length = tensor->shape[tensor->rank - 1];
    if (tensor->rank == 1 || tensor->scratch || program_value(program, length)->opcode == IR_CONSTANT)
        return 0;
    int64_t elements = extent_of(kernel->arena, program, program->sizes.at, length);
    return (int)(ceil_div(elements * type_bits(tensor->type), 8) % MAP_ALIGNMENT);
}

static double fetch_cycles(const Kernel *kernel, const Transfer *fetch, int odd) {
    if (fetch->copying == COPY_LONG_ROW)
        return shifting_cycles(kernel, fetch);
    if (!fetch->tma)
        return 0;
    int latency = kernel->target->load_latency;
    int piece = odd % WIDE_PIECE ? WORD : WIDE_PIECE;
    double copies = (double)fetched_bytes(kernel, fetch) / (WARP_THREADS * piece);
    // A thread's load takes half the time of TMA's.
    double waits = odd % WORD ? copies / WORDS_IN_FLIGHT * latency / 2 : latency;
    return copies * PIECE_CYCLES + waits;
}

static double store_cycles(const Kernel *kernel, const Transfer *store) {
    double elements = (double)store->rows * store->cols;
    return store->tma ? elements / (kernel->split.groups * GROUP_THREADS) * ELEMENT_CYCLES : 0;
}

Unaligned unaligned_cycles(const Kernel *kernel, const char *index) {
    Unaligned cycles = {0};
    VEC_EACH (task, &kernel->tasks) {
        LoopId loop = region_loop(kernel->program, task->region);
        const char *own = loop == NONE ? NULL : loop_at(kernel->program, loop)->index;
        if (own != index || (task->kind != TASK_FETCH && task->kind != TASK_STORE))
            continue;
        const Transfer *transfer = task_transfer(kernel, task);
        int odd = odd_bytes(kernel, transfer->tensor);
        if (odd && task->kind == TASK_FETCH)
            cycles.fetching += fetch_cycles(kernel, transfer, odd);
        else if (odd)
            cycles.storing += store_cycles(kernel, transfer);
    }
    return cycles;
}
