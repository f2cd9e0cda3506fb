// Blackwell: one thread multiplies with tcgen05.mma, into tensor memory. These are the functions of its
// table.
#ifndef TWILL_TARGET_BLACKWELL_BLACKWELL_H
#define TWILL_TARGET_BLACKWELL_BLACKWELL_H

#include "codegen/emitter.h"
#include "lower/lowering.h"
#include "lower/split.h"
#include "plan/planner.h"

// split.c
bool blackwell_offer_splits(Offers *o);

// accumulator.c
void blackwell_find_residents(Lowering *l);
NodeId blackwell_lower_mma(Lowering *l, ValueId value, Window window);
NodeId blackwell_lower_carried(Lowering *l, ValueId value, Window window);
bool blackwell_lower_pending(Lowering *l);

// scales.c
bool blackwell_is_block_scaled(const Lowering *l, ValueId mma);
Product blackwell_scaled_steps(Lowering *l, ValueId v, Window window);

// alias.c, lanes.c, pair.c, polynomial.c, shadow.c
bool blackwell_alias_buffers(Lowering *l);
void blackwell_choose_lanes(Lowering *l);
bool blackwell_pair_blocks(Lowering *l, const bool *depends);
void blackwell_choose_polynomial(Lowering *l);
void blackwell_order_sums(Lowering *l);

// graph.c
void blackwell_add_graph_rings(Lowering *l);
Op blackwell_mma_op(const Lowering *l, Task *task);
void blackwell_connect_task(Lowering *l, TaskId task);
bool blackwell_fit_machine(Lowering *l);

// allocate.c, check.c
void blackwell_add_rings(Planner *p);
void blackwell_allocate(Planner *p);
int blackwell_place_shared(Planner *p, int offset);
void blackwell_count_arrivals(Planner *p);
bool blackwell_check_plan(Diag *diag, const Plan *plan);

// emit_mma.c
void blackwell_emit_macros(Emitter *e);
void blackwell_emit_mma(Emitter *e);
void blackwell_emit_commit(Emitter *e, const Step *step, const char *use);

// emit_tensor_memory.c
void blackwell_emit_members(Emitter *e);
const char *blackwell_address_text(const Emitter *e, int column); // of a column of the block's
void blackwell_emit_ring(Emitter *e, RingId index);
void blackwell_emit_setup(Emitter *e);
void blackwell_emit_read(Emitter *e, NodeId index);
void blackwell_emit_write(Emitter *e);
void blackwell_emit_teardown(Emitter *e);

#endif
