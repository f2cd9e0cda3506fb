#include "target/target.h"

#include "base/plural.h"
#include "graph/read.h"

#include <string.h>

enum { REGISTER_FILE = 65536, MAX_REGISTERS = 255 };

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
    *target = (Target){.machine = *machine};
    if (!read_chip(diag, machine->target, target) || !read_costs(diag, target) ||
        !find_resources(diag, target) || !find_later_channels(diag, target))
        return false;
    return !target->chip->read_machine || target->chip->read_machine(diag, target);
}

// The block's pool is what its threads had at launch, which can be less than the whole register file.
RegisterSplit target_registers(int groups, bool busy_loader) {
    if (groups == 1)
        return (RegisterSplit){MAX_REGISTERS, 0, MAX_REGISTERS, MAX_REGISTERS};
    int at_launch = REGISTER_FILE / GROUP_THREADS / (groups + 1) / REGISTER_STEP * REGISTER_STEP;
    int all = at_launch * (groups + 1);
    int compute = (all - (busy_loader ? 40 : 24)) / groups / REGISTER_STEP * REGISTER_STEP;
    return (RegisterSplit){compute, all - compute * groups, at_launch, all - (busy_loader ? 40 : 24)};
}
