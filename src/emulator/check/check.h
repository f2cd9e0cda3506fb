// The checks, and the reports with which they stop a launch.
#ifndef TWILL_EMULATOR_CHECK_CHECK_H
#define TWILL_EMULATOR_CHECK_CHECK_H

#include "emulator/check/order.h"

#define PRINTF_LIKE(at) __attribute__((format(printf, at, (at) + 1)))

// names.c: from the `// @buffer`, `@barrier`, `@named_barrier`, `@role` and `@tensor_memory` comments.
const struct Annotations *annotations_read(Arena *arena, const Source *source);
const char *name_of_shared(const Block *block, uint32_t offset);
const char *name_of_mbarrier(const Block *block, uint32_t offset);
const char *name_of_columns(const Block *block, int column); // counted through its allocations
const char *name_of_named_barrier(const Launch *launch, int id);
const char *name_of_role(const Warp *warp); // NULL if it has none
const char *name_of_threads(const Warp *warp, Lanes lanes);
const char *name_of_warps(const Warp *first, const Warp *last);

// report.c: a report is a headline, then notes, each with the source lines of an instruction if `at` >= 0.
void report_begin(Launch *launch, const char *format, ...) PRINTF_LIKE(2);
void report_note(Launch *launch, int at, const char *format, ...) PRINTF_LIKE(3);
void report_current(const Warp *warp, Lanes lanes, const char *action);
_Noreturn void report_end(Launch *launch);
_Noreturn void warp_fault(const Warp *warp, const char *format, ...) PRINTF_LIKE(2);

// deadlock.c
_Noreturn void report_deadlock(Launch *launch);
_Noreturn void report_endless_loop(Launch *launch);
void report_mbarrier_state(Launch *launch, const Mbarrier *barrier);

// shadow.c: the last write and the reads since, for each byte of shared memory.
typedef enum AccessKind {
    ACCESS_NONE,
    ACCESS_LOAD,
    ACCESS_STORE,
    ACCESS_THREAD_COPY,
    ACCESS_ALLOCATION,
    ACCESS_STRONG_LOAD,
    ACCESS_STRONG_STORE, // atomics too
    ACCESS_BARRIER_INIT,
    ACCESS_BARRIER_USE,
    ACCESS_BARRIER_COMMIT,
    ACCESS_BARRIER_INVAL,
    ACCESS_COPY_READ,
    ACCESS_COPY_WRITE,
    ACCESS_RESPONSE_WRITE,
    ACCESS_MMA_READ,
    ACCESS_TENSOR_MMA_READ,
} AccessKind;

// An access is over once its agent has reached `time`. That is each of its lanes, unless it is asynchronous.
typedef struct Access {
    uint32_t time;
    Lanes lanes;
    int at;
    uint16_t agent; // 0 unless it is asynchronous
    uint8_t warp, kind;
} Access;

// One instruction's accesses.
typedef struct Accessor {
    Warp *warp;
    int warps; // 4 for a wgmma, from `warp` on: each of them must be ordered after what went before
    Access access;
    bool changes_nothing; // a store of the bytes that are there already
    Access cleared[2];    // the last write and read found to be ordered before it
} Accessor;

Accessor accessor_of(Warp *warp, Lanes lanes, AccessKind kind);
bool access_is_over(const Warp *warp, Lanes lanes, const Access *earlier); // as far as these lanes know
void report_shadow_access(Launch *launch, const Access *access, const char *when);
struct Shadow *shadow_create(Launch *launch);
void shadow_clear(struct Shadow *shadow);
void shadow_access(Block *block, Accessor *accessor, uint32_t offset, uint32_t size);

// lifetime.c: nothing may be under way in a block's shared memory when it exits.
void lifetime_check_started(Warp *warp, Lanes lanes, const Block *target);
// Asynchronous work, issued now, touches `offset` in the target until `agent` has reached `time`.
void lifetime_expect(Warp *warp, unsigned lane, Block *target, uint32_t offset, int agent, uint32_t time);
void lifetime_visit(Warp *warp, Lanes lanes, Block *target);
void lifetime_exit_lanes(Warp *warp, Lanes lanes);
void lifetime_exit_block(Warp *last);

// registers.c: registers never written, and those that a wgmma has in flight.
void registers_check_guard(Warp *warp, const PtxInstruction *in, Lanes lanes);
void registers_track(Warp *warp, const PtxInstruction *in, Lanes lanes);
void registers_issue_wgmma(Warp *warp, const PtxInstruction *in, int a_registers, bool accumulate);

// global.c: checked accesses to global memory.
typedef struct GlobalAccess {
    const Warp *warp;
    Access access; // if it is a bulk store, its agent counts those that have written
    bool strong;
} GlobalAccess;

GlobalAccess global_access_of(Warp *warp, Lanes lanes, AccessKind kind, bool strong);
const unsigned char *global_read(GlobalAccess access, DeviceAddress address, size_t size);
void global_write(GlobalAccess access, DeviceAddress address, const void *bytes, size_t size);

// across.c: the order between the clusters of a cooperative launch.
struct Releases *releases_create(Launch *launch);
void across_release(Warp *warp, Lanes lanes, DeviceAddress address);
void across_acquire(Warp *warp, Lanes lanes, DeviceAddress address, uint32_t size, unsigned modifiers);
// What the access lacks to follow that store of that cluster; or NULL.
const char *across_missing(GlobalAccess access, int cluster, int store);

// banks.c: `lanes` each access `size` bytes at `address`.
void banks_count(Warp *warp, Lanes lanes, const PtxOperand *address, uint32_t size);
void banks_report(Launch *launch);

// From the instructions, for the checks.
Mbarrier *mbarrier_at(const Block *block, uint32_t offset); // NULL if there never was one
void wgmma_take_effect(Warpgroup *group, uint32_t number);  // of that wgmma and those before it

#endif
