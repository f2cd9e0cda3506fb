// What the passes of planning share. plan.c lists them in order.
#ifndef TWILL_PLAN_PLANNER_H
#define TWILL_PLAN_PLANNER_H

#include "base/integer.h"
#include "plan/plan.h"

// Whether a task writes a ring's buffer, or into the columns that it holds.
static inline bool task_writes(const Plan *plan, const Task *task, RingId ring) {
    const Allocation *allocation = buffer_allocation(plan->kernel, task->buffer);
    return task->buffer != NONE && (plan->ring_of_buffer[task->buffer] == ring ||
                                    (allocation && allocation->outer_buffer != NONE &&
                                     plan->ring_of_buffer[allocation->outer_buffer] == ring));
}

// Whether the step is arithmetic, and long enough that its place matters.
static inline bool step_is_arithmetic(const Kernel *kernel, const Step *step) {
    const Task *task = step_task(kernel, step);
    return task && task->op != NONE && task->is_long;
}

// An acquire waits for a release of the ring that this one follows. This is how many trips ago that was.
static inline int acquire_lag(const RingBuffer *ring) {
    return ring->same_trip ? 0 : ring->depth;
}

// Where a task stands in its role's program.
typedef struct Position {
    RegionId region;
    int stage;
    int index;
} Position;

static inline bool position_before(Position a, Position b) {
    if (a.region != b.region)
        return a.region < b.region;
    return a.stage != b.stage ? a.stage < b.stage : a.index < b.index;
}

// A role's tasks before steps are put around them.
typedef struct RoleTasks {
    Ints tasks[MAX_REGIONS];
    Position *positions; // of each task that it has
    bool *has;           // each task
} RoleTasks;

typedef struct Planner {
    Arena *arena;
    Diag *diag;
    const Kernel *kernel;
    const Schedule *schedule;
    const WorkChoice *choice;
    Plan *plan;
    RoleTasks *assigned; // of each role
    Steps handovers;     // turns that are taken before their anchors, or passed after them
} Planner;

void assign_roles(Planner *p);                                       // role.c
void assign_threads(Planner *p);                                     // threads.c
void assign_registers(Planner *p, int groups, int pool);             // registers.c
bool has_registers_to_spare(const Planner *p, int groups);           // registers.c
void add_rings(Planner *p);                                          // ring.c
void write_steps(Planner *p, Role *role, const RoleTasks *assigned); // step.c
void peel(Planner *p, Role *role);                                   // peel.c
bool allocate_shared(Planner *p);                                    // memory.c
bool may_overlap(const Planner *p);                 // seam.c: by the options and the loop's form
void overlap_work_tiles(Planner *p);                // seam.c
void find_implied_waits(Planner *p);                // implied.c
void decide_signals(Planner *p);                    // signal.c
void pin_steps(Planner *p);                         // pin.c
void choose_unroll_factors(Plan *plan);             // unroll.c
void describe_launch(Planner *p);                   // launch.c
bool distribute_work(Planner *p);                   // work.c
void choose_counters(const Plan *plan, Role *role); // counters.c
void find_mirrors(Planner *p);                      // mirror.c
void plan_print(Text *out, const Planner *p);       // print.c

RingId last_multicast_release(const Plan *plan, const Role *role); // its ring, or NONE
bool role_reads(const Planner *p, const RoleTasks *assigned, RingId c);
bool role_releases(const Planner *p, const RoleTasks *assigned, RingId ring);
int role_arrivals(const Planner *p, int r, RingId c); // that role r makes at its `full` barrier
bool only_multiplies(const Plan *plan, const Role *role, RingId ring); // no thread of the role loads from it
int task_group(const Planner *p, const Task *task);

// The checker, a file for each.
bool check_rings(Diag *diag, const Plan *plan);
bool check_progress(Arena *arena, Diag *diag, const Plan *plan);
bool check_registers(Arena *arena, Diag *diag, const Plan *plan, const Role *role);
bool check_signals(Arena *arena, Diag *diag, const Plan *plan, const Role *role);
bool check_waits(Arena *arena, Diag *diag, const Plan *plan);
bool check_seams(Arena *arena, Diag *diag, const Plan *plan);
bool plan_fault(Diag *diag, const Role *role, const char *subject, const char *what);

#endif
