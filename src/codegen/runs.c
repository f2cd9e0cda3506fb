// Where the runs of a split loop leave their values, and how they arrive.
#include "codegen/emitter.h"

// In a cluster, a record's first words are an mbarrier for each round.
enum { BARRIER_WORDS = BARRIER_BYTES / sizeof(float) };
_Static_assert(MAX_JOINING_LOOPS *BARRIER_WORDS <= RECORD_COUNTER_WORDS, "each round has a barrier");

static bool is_in_cluster(const Emitter *e) {
    return e->program->joiner == JOINER_CLUSTER;
}

// From one work tile's record in the workspace to the next.
static int record_words(const Emitter *e) {
    return e->plan->launch.record_bytes / (int)sizeof(float);
}

static bool role_arrives(const Emitter *e, const Role *role) {
    for (TaskId t = 0; t < e->kernel->tasks.count; t++)
        if (role->reads[t] && task_arrives(e->kernel, &e->kernel->tasks.at[t]))
            return true;
    return false;
}

typedef struct Arrivers {
    int first, threads;
} Arrivers;

// A role takes part in all arrivals or in none.
static Arrivers find_arrivers(const Emitter *e) {
    Arrivers found = {0};
    VEC_EACH (role, &e->plan->roles) {
        if (!role_arrives(e, role))
            continue;
        found.first = found.threads ? found.first : role->first_thread;
        found.threads += role->threads;
    }
    return found;
}

static int count_rounds(const Emitter *e) {
    int rounds = 0;
    VEC_EACH (loop, &e->program->loops)
        rounds += loop->joins;
    return rounds;
}

void emit_record_member(Emitter *e) {
    if (!is_in_cluster(e))
        return;
    int head = RECORD_COUNTER_WORDS * (int)sizeof(float);
    int bytes = e->program->record_words * (int)sizeof(float);
    line(e, "// @barrier record.stored %d %d", e->plan->record, MAX_JOINING_LOOPS);
    if (bytes > head)
        line(e, "// @buffer record %d %d 1", e->plan->record + head, bytes - head);
    line(e, "alignas(%d) unsigned record[%d];", MAP_ALIGNMENT, e->program->record_words);
}

void emit_scratch(Emitter *e) {
    for (TensorId t = 0; t < e->program->tensors.count; t++) {
        const Tensor *tensor = &e->program->tensors.at[t];
        const char **strides = &e->names.strides[t * MAX_RANK];
        if (!tensor->scratch)
            continue;
        if (is_in_cluster(e))
            line(e, "[[maybe_unused]] void *const %s = shared.record + %d;", e->names.tensors[t],
                 tensor->offset);
        else
            line(e, "[[maybe_unused]] void *const %s = workspace + %d;", e->names.tensors[t],
                 WORKSPACE_HEAD_WORDS + tensor->offset);
        int part_words = is_in_cluster(e) ? 0 : tensor->tile_rows * tensor->tile_cols;
        line(e, "[[maybe_unused]] constexpr long long %s = %d, %s = %d, %s = %d;", strides[0],
             record_words(e), strides[1], part_words, strides[2], tensor->tile_cols);
    }
}

void emit_meeting_inits(Emitter *e) {
    int warps = find_arrivers(e).threads / WARP_THREADS * e->program->runs;
    for (int round = 0; is_in_cluster(e) && warps && round < count_rounds(e); round++)
        line(e, "tw::init_barrier(reinterpret_cast<tw::Barrier *>(shared.record) + %d, %d);", round, warps);
}

const char *loaded_array_text(const Emitter *e, TensorId tensor, const char **indices) {
    const char *name = e->names.tensors[tensor];
    if (!is_in_cluster(e) || !e->program->tensors.at[tensor].scratch)
        return name;
    return arena_printf(e->arena, "tw::of_run(%s, %s)", name, indices[1]);
}

const char *arrival_text(const Emitter *e, const char *work_tile, const char *counter, const char *runs) {
    static const char *const FUNCTIONS[] = {
        [JOINER_LAST] = "arrives_last", [JOINER_ALL] = "meet_in_workspace", [JOINER_STREAM] = "leads_stream"};
    if (is_in_cluster(e))
        return arena_printf(e->arena, "tw::meet_in_cluster(shared.record + %d * %s, %s)", BARRIER_WORDS,
                            counter, runs);
    Arrivers arrivers = find_arrivers(e);
    return arena_printf(e->arena, "tw::%s<%d, %d, %d>(workspace + %d + %s * %dLL + %s, %s)",
                        FUNCTIONS[e->program->joiner], ARRIVAL_BARRIER, arrivers.threads, arrivers.first,
                        WORKSPACE_HEAD_WORDS, work_tile, record_words(e), counter,
                        runs_stream(e->program) ? "stream.run" : runs);
}

// A role that has left counts as having arrived.
void emit_parting(Emitter *e) {
    if (is_in_cluster(e) && role_arrives(e, e->role))
        line(e, "cluster.sync(); // the other runs may still be reading this one's record");
}
