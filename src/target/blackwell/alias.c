// Which tiles take turns in the same columns of tensor memory. A site's tenants follow one another in every
// trip: each is written only once the one before it has been read.
#include "target/blackwell/blackwell.h"

#include <string.h>

static int first_writer_of(const Kernel *kernel, int buffer) {
    for (int t = 0; t < kernel->tasks.count; t++)
        if (kernel->tasks.at[t].buffer == buffer)
            return t;
    return NONE;
}

static int site_writer(const Kernel *kernel, const Site *site) {
    return site->tenants.count ? first_writer_of(kernel, site->tenants.at[0]) : NONE;
}

static bool is_passing(const Kernel *kernel, const Site *site) {
    return site->tenants.count && site->holder == NONE &&
           kernel->buffers.at[site->tenants.at[0]].region == kernel_body(kernel);
}

// Orders the readers of `buffer` before a task of `distance` trips later.
static void hand_over(Lowering *l, int buffer, int writer, int distance) {
    for (int t = 0; t < l->kernel->tasks.count; t++)
        VEC_EACH (input, &l->kernel->tasks.at[t].buffers)
            if (input->from == buffer && (t != writer || distance > input->distance))
                VEC_PUSH(l->arena, &l->handovers,
                         (Edge){.from = t, .to = writer, .distance = distance - input->distance});
}

// An MMA cannot overwrite its own operand, and a tile cannot wait for a reader that needs it.
static bool can_follow(const Lowering *l, const Site *site, const Site *next) {
    const Kernel *kernel = l->kernel;
    int writer = site_writer(kernel, next);
    for (int t = 0; t < kernel->tasks.count; t++)
        VEC_EACH (input, &kernel->tasks.at[t].buffers)
            if (input->from == site->tenants.at[site->tenants.count - 1] &&
                (t == writer ? kernel->tasks.at[t].kind == TASK_ISSUE : task_precedes(l, writer, t)))
                return false;
    return true;
}

static void join(Lowering *l, int into, int from) {
    Site *site = &l->kernel->sites.at[into], *next = &l->kernel->sites.at[from];
    hand_over(l, site->tenants.at[site->tenants.count - 1], site_writer(l->kernel, next), 0);
    VEC_EACH (tenant, &next->tenants) {
        l->kernel->buffers.at[*tenant].site = into;
        VEC_PUSH(l->arena, &site->tenants, *tenant);
    }
    site->columns = (int)max_of(site->columns, next->columns);
    next->tenants.count = 0;
}

static bool is_wanted(const Lowering *l, const Site *site, const Site *next) {
    const Kernel *kernel = l->kernel;
    int first = site_writer(kernel, site), second = site_writer(kernel, next);
    const Task *a = &kernel->tasks.at[first], *b = &kernel->tasks.at[second];
    if (l->split->sharing == SHARING_FAMILIES)
        return a->kind == TASK_ISSUE && !strcmp(a->family, b->family);
    if (l->split->sharing == SHARING_OPERANDS)
        return a->kind == TASK_ISSUE && site->tenants.count == 1 && b->kind == TASK_SHARE &&
               next->tenants.count == 1 && task_precedes(l, first, second);
    return l->split->sharing == SHARING_ALL;
}

static bool join_sites(Lowering *l) {
    const Kernel *kernel = l->kernel;
    bool joined = false;
    for (int t = 0; t < kernel->tasks.count; t++) {
        int buffer = kernel->tasks.at[t].buffer,
            from = buffer == NONE ? NONE : kernel->buffers.at[buffer].site;
        const Site *next = from == NONE ? NULL : &kernel->sites.at[from];
        if (!next || !is_passing(kernel, next) || site_writer(kernel, next) != t)
            continue;
        for (int into = 0; into < kernel->sites.count && next->tenants.count; into++) {
            const Site *site = &kernel->sites.at[into];
            if (is_passing(kernel, site) && site_writer(kernel, site) < t && is_wanted(l, site, next) &&
                can_follow(l, site, next)) {
                join(l, into, from);
                joined = true;
            }
        }
    }
    return joined;
}

// Tiles of 64 rows take only the first 16 of each warp's 32 lanes, so accumulators move to the other 16.
static void fill_upper_lanes(Kernel *kernel) {
    int room = kernel->part_rows < kernel->chip->most_rows ? kernel->target->tensor_columns : 0;
    VEC_EACH (site, &kernel->sites) {
        site->upper = site->tenants.count && site->holder != NONE && site->columns <= room;
        room -= site->upper * site->columns;
    }
}

bool blackwell_alias_buffers(Lowering *l) {
    Kernel *kernel = l->kernel;
    VEC_EACH (site, &kernel->sites) {
        if (site_writer(kernel, site) == NONE)
            site->tenants.count = 0;
        else if (site->holder != NONE)
            hand_over(l, site->tenants.at[site->tenants.count - 1], site_writer(kernel, site), 1);
    }
    fill_upper_lanes(kernel);
    return join_sites(l) || l->split->sharing == SHARING_NONE || l->split->sharing == SHARING_ALL ||
           diag_at(l->diag, l->program->place, "no tiles can share tensor memory in this way");
}
