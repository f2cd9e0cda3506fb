// The families of instructions. Each file decodes and executes one, and has its table of opcodes.
#ifndef TWILL_EMULATOR_INSTRUCTIONS_INSTRUCTIONS_H
#define TWILL_EMULATOR_INSTRUCTIONS_INSTRUCTIONS_H

#include "emulator/check/check.h"
#include "emulator/ptx/decoder.h"

// Each ends with an entry that has no name. Where one name starts with another, the longer comes first.
extern const Opcode INTEGER_OPCODES[], FLOAT_OPCODES[], MOVE_OPCODES[], MEMORY_OPCODES[], CONTROL_OPCODES[],
    COLLECTIVE_OPCODES[], BARRIER_OPCODES[], MBARRIER_OPCODES[], WGMMA_OPCODES[], BULK_COPY_OPCODES[],
    THREAD_COPY_OPCODES[], TENSOR_MAP_OPCODES[], FENCE_OPCODES[], TENSOR_ALLOCATION_OPCODES[],
    TENSOR_TRANSFER_OPCODES[], TENSOR_MMA_OPCODES[], TENSOR_SCALE_OPCODES[], LAUNCH_CONTROL_OPCODES[];

// lanes.c: instructions whose lanes are independent and touch only registers.
void decode_lanewise(Decoder *decoder);
void execute_lanewise(Warp *warp, const PtxInstruction *in, Lanes lanes);
void choose_row_function(PtxInstruction *in, PtxToken opcode);

// real.c: one element of any float type.
double real_decode(const PtxType *type, uint64_t bits);
uint64_t real_encode(const PtxType *type, long double value, Rounding rounding);
uint64_t real_flush(const PtxType *type, uint64_t bits); // a subnormal becomes zero
uint64_t real_result(const PtxInstruction *in, long double value);

// move.c, control.c, print.c
Execute execute_clock, execute_branch, execute_exit, execute_external_call, execute_nothing, execute_print;

// address.c
typedef struct Located {
    StateSpace space; // global, shared or local
    Block *block;     // of shared memory
    uint64_t address; // an offset, in shared and local memory
} Located;

// Checks the alignment, and the bounds of shared and local memory.
Located locate(Warp *warp, StateSpace space, uint64_t address, uint32_t size, uint32_t alignment);
Located locate_shared(Warp *warp, StateSpace space, uint64_t address, uint32_t size, uint32_t alignment);
void decode_address_space(Decoder *decoder);
// Ordinary accesses, by `lanes` that all have the same address.
void located_read(Warp *warp, Lanes lanes, Located place, void *bytes, uint32_t size);
void located_write(Warp *warp, Lanes lanes, Located place, const void *bytes, uint32_t size);

// atomic.c
typedef enum Reduction {
    REDUCE_ADD,
    REDUCE_MIN,
    REDUCE_MAX,
    REDUCE_AND,
    REDUCE_OR,
    REDUCE_XOR,
    REDUCE_INC,
    REDUCE_DEC,
    REDUCE_EXCHANGE,
    REDUCE_COMPARE,
} Reduction;
#define REDUCTION_NAMES "add min max and or xor inc dec exch cas"

uint64_t reduce_value(Reduction reduction, const PtxType *type, uint64_t old, uint64_t value);
void decode_atomic(Decoder *decoder);
Execute execute_atomic;

// matrix.c
void decode_matrix_transfer(Decoder *decoder);
Execute execute_load_matrix, execute_store_matrix;

// barrier.c
void barriers_after_exit(Warp *warp);

// mbarrier.c
Mbarrier *mbarrier_use(Warp *warp, Lanes lanes, Located place);
// The current instruction arrives, for each of `lanes`.
void mbarrier_arrive(Warp *warp, Lanes lanes, Mbarrier *barrier);
// A copy of `bytes` is issued; gives the time of the barrier's agent at which it is known to have landed.
uint32_t mbarrier_issue_copy(Warp *warp, Lanes lanes, Mbarrier *barrier, uint32_t bytes);
void mbarrier_land_copy(Launch *launch, Mbarrier *barrier, uint32_t bytes);
// An arrival of a commit counts at once, but holds its phase open until this is called.
void mbarrier_land_commit(Launch *launch, Mbarrier *barrier);

// tensor_mma.c
void commits_land_one(Launch *launch); // and those that wait for no later MMA

// tensor_allocation.c
void tensor_memory_check_freed(const Block *block);

// bulk_copy.c
enum { RESPONSE_WORDS = 4 };
// Sends the response of a try_cancel to `place`, as a copy that signals the mbarrier at `signal`.
void copies_send_response(Warp *warp, unsigned lane, Located place, Located signal, const uint32_t *words);
bool copies_land_one(Launch *launch); // false if none is in flight
void copies_land_all(Launch *launch);

#endif
