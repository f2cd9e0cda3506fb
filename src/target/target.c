#include "target/target.h"

#include "base/integer.h"
#include "base/plural.h"
#include "graph/read.h"

#include <string.h>

enum { REGISTER_FILE = 65536, MAX_REGISTERS = 255 };
enum { DRIVER_SHARED_BYTES = 1024 }; // that each block has beside its own

bool target_find(Diag *diag, const Target *target, const Resources *resources, const char *key,
                 const char *name, int *index) {
    for (*index = 0; *index < resources->count; ++*index)
        if (!strcmp(resources->at[*index].name, name))
            return true;
    return diag_at(diag, target->machine.target->place, "a machine for kernels needs `%s` under `%s`", name,
                   key);
}

bool target_read_cost(Diag *diag, const Target *target, const char *name, int *value) {
    const YamlNode *costs = target->machine.costs;
    const YamlNode *node = yaml_get(costs, name);
    if (!node)
        return diag_at(diag, costs->place, "`costs` lacks `%s`", name);
    return yaml_int(diag, node, name, 1, MAX_COST, value);
}

static bool read_chip(Diag *diag, const YamlNode *node, Target *target) {
    const char *name;
    if (!yaml_text(diag, node, "`target`", &name))
        return false;
    Text known = {.arena = diag->arena};
    for (const Chip *const *chip = CHIPS; *chip; chip++) {
        if (!strcmp(name, (*chip)->name)) {
            target->chip = *chip;
            return true;
        }
        text_printf(&known, "%s`%s`", list_separator(chip != CHIPS, !chip[1], " and "), (*chip)->name);
    }
    return diag_at(diag, node->place, "unknown target `%s`; there are %s", name, text_string(&known));
}

bool target_read_later_cost(Diag *diag, const Target *target, const char *name, int *value) {
    const YamlNode *node = yaml_get(target->machine.costs, name);
    if (!node)
        node = yaml_get(yaml_get(target->built_in, "costs"), name);
    return node && yaml_int(diag, node, name, 1, MAX_COST, value);
}

// By --set, or by a file that has another than the built-in machine's.
static bool is_clock_chosen(const Target *target) {
    const YamlNode *clock = yaml_get(target->machine.costs, "clock_mhz");
    const YamlNode *built_in = yaml_get(yaml_get(target->built_in, "costs"), "clock_mhz");
    return clock->place.source != target->machine.target->place.source || !built_in ||
           strcmp(clock->text, built_in->text) != 0;
}

static bool read_costs(Diag *diag, Target *target) {
#define X(name) #name,
    static const char *const KEYS[] = {COSTS(X) LATER_COSTS(X) REGISTER_MMA_COSTS(X) TENSOR_COSTS(X) NULL};
#undef X
    target->built_in = machine_find(diag->arena, diag, NULL, target->chip->machine);
    bool read = yaml_map(diag, target->machine.costs, "`costs`", KEYS);
#define X(name) read = read && target_read_cost(diag, target, #name, &target->name);
    COSTS(X)
#undef X
#define X(name) read = read && target_read_later_cost(diag, target, #name, &target->name);
    LATER_COSTS(X)
#undef X
    if (read && is_clock_chosen(target))
        target->power_clock_mhz = 0;
    return read;
}

static bool find_resources(Diag *diag, Target *target) {
    const Machine *machine = &target->machine;
    return target_find(diag, target, &machine->units, "units", "tc", &target->tc) &&
           target_find(diag, target, &machine->units, "units", "sfu", &target->sfu) &&
           target_find(diag, target, &machine->units, "units", "alu", &target->alu) &&
           target_find(diag, target, &machine->units, "units", "lsu", &target->lsu) &&
           target_find(diag, target, &machine->memories, "memories", "smem", &target->shared_memory) &&
           target_find(diag, target, &machine->bandwidth, "bandwidth", "smem", &target->shared_bandwidth) &&
           target_find(diag, target, &machine->bandwidth, "bandwidth", "l2", &target->l2_bandwidth);
}

// A channel that the machine file leaves out has the built-in machine's rate.
static bool find_later_channel(Diag *diag, Target *target, const char *name, int *index) {
    Resources *channels = &target->machine.bandwidth;
    *index = resource_find(channels, name);
    if (*index != NONE)
        return true;
    Resources more = {0};
    VEC_EACH (channel, channels)
        VEC_PUSH(diag->arena, &more, *channel);
    *index = VEC_PUSH(diag->arena, &more, (Resource){name, 0});
    *channels = more;
    const YamlNode *rate = yaml_get(yaml_get(target->built_in, "bandwidth"), name);
    return yaml_int(diag, rate, name, 1, MAX_NUMBER, &channels->at[*index].amount);
}

static bool find_later_channels(Diag *diag, Target *target) {
    return find_later_channel(diag, target, "issue", &target->issue_bandwidth) &&
           find_later_channel(diag, target, "registers", &target->register_bandwidth) &&
           find_later_channel(diag, target, "loader", &target->loader_bandwidth);
}

bool target_read(Diag *diag, const Machine *machine, Place user, Target *target) {
    if (!machine->target || !machine->costs)
        return diag_at(diag, user, "a kernel needs a machine with `target` and `costs`, such as h100");
    *target = (Target){.blocks = 1, .machine = *machine};
    if (!read_chip(diag, machine->target, target) || !read_costs(diag, target) ||
        !find_resources(diag, target) || !find_later_channels(diag, target))
        return false;
    return !target->chip->read_machine || target->chip->read_machine(diag, target);
}

static int part_of(int amount, int blocks) {
    return (int)max_of(amount / blocks, amount > 0);
}

static Resources parts_of(Arena *arena, Resources resources, int blocks) {
    resources.at = arena_copy(arena, resources.at, sizeof(Resource) * (size_t)resources.count);
    VEC_EACH (resource, &resources)
        resource->amount = part_of(resource->amount, blocks);
    return resources;
}

// Latencies stay as they are, and so does the loader's channel, since each block has its own loader.
void target_share(Arena *arena, Target *target, int blocks) {
    const Target *whole = arena_copy(arena, target, sizeof *target);
    Machine *machine = &target->machine;
    target->blocks = blocks;
    target->whole_sm = whole;
    machine->groups = (int)min_of(machine->groups, MAX_COMPUTE_GROUPS / blocks);
    machine->regs_total = machine->regs_total == NONE ? NONE : part_of(machine->regs_total, blocks);
    machine->memories = parts_of(arena, machine->memories, blocks);
    int *shared = &machine->memories.at[target->shared_memory].amount;
    *shared = (int)min_of(*shared, (MAX_SHARED_BYTES + DRIVER_SHARED_BYTES) / blocks - DRIVER_SHARED_BYTES);
    machine->bandwidth = parts_of(arena, machine->bandwidth, blocks);
    machine->bandwidth.at[target->loader_bandwidth] = whole->machine.bandwidth.at[target->loader_bandwidth];
    int *amounts[] = {&target->tensor_columns,
                      &target->mma_flops,
                      &target->fma_rate,
                      &target->alu_rate,
                      &target->sfu_rate,
                      &target->shuffle_rate,
                      &target->sm_load_rate,
                      &target->landing_rate,
                      &target->peer_load_rate,
                      &target->tensor_memory_rate,
                      &target->mma_register_percent,
                      &target->mma_dispatch_percent};
    for (int i = 0; i < COUNT_OF(amounts); i++)
        *amounts[i] = part_of(*amounts[i], blocks);
}

// Of each thread. Each scheduler has a quarter of the registers, for a quarter of the SM's warps.
static int registers_at_launch(const Target *target, int warps) {
    int on_a_scheduler = (int)ceil_div((int64_t)warps * target->blocks, GROUP_WARPS);
    return (int)min_of(REGISTER_FILE / GROUP_THREADS / on_a_scheduler / REGISTER_STEP * REGISTER_STEP,
                       MAX_REGISTERS);
}

// The block's pool is what its threads had at launch, which can be less than the whole register file.
RegisterSplit target_registers(const Target *target, int groups, bool busy_loader) {
    if (groups == 1) {
        int each = registers_at_launch(target, GROUP_WARPS + 1 + busy_loader);
        return (RegisterSplit){each, 0, each, each};
    }
    int at_launch = registers_at_launch(target, (groups + 1) * GROUP_WARPS);
    int all = at_launch * (groups + 1);
    int compute = (all - (busy_loader ? 40 : 24)) / groups / REGISTER_STEP * REGISTER_STEP;
    return (RegisterSplit){compute, all - compute * groups, at_launch, all - (busy_loader ? 40 : 24)};
}
