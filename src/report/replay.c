#include "report/replay.h"

#include "base/json.h"
#include "report/escape.h"

#include <inttypes.h>
#include <math.h>

enum { NAME_CHARACTERS = 60, STATEMENT_CHARACTERS = 64 };

const char *replay_role_label(Arena *arena, const ReplayRole *role) {
    const char *warps = arena_printf(arena, "warp %d", role->first_warp);
    if (role->warps > 1)
        warps = arena_printf(arena, "warps %d-%d", role->first_warp, role->first_warp + role->warps - 1);
    return role->name ? arena_printf(arena, "%s (%s)", role->name, warps) : warps;
}

static double percent(double part, double whole) {
    return whole > 0 ? 100 * part / whole : 0;
}

static void write_role(Text *out, const Replayed *replayed, const ReplayRole *role) {
    double cycles = (double)replayed->cycles;
    text_printf(out, "\n%s", replay_role_label(out->arena, role));
    if (role->trip_cycles > 0)
        text_printf(out, ": a trip has %.0f instructions, and takes %.0f cycles", role->trip_instructions,
                    role->trip_cycles);
    const char *separator = "\n  time: ";
    for (Stall stall = STALL_NONE; stall < STALLS; stall++) {
        double share = percent((double)role->cycles[stall], cycles);
        if (share < 1)
            continue;
        text_printf(out, "%s%.0f%% %s", separator, share, stall_name(stall));
        separator = ", ";
    }
    text_add(out, "\n");
    VEC_EACH (place, &role->places) {
        const char *statement = replayed->kernel->code.at[place->instruction].text;
        text_printf(out, "  %3.0f%% %-14s before %04x: %s\n", percent((double)place->cycles, cycles),
                    stall_name(place->cause), place->instruction * INSTRUCTION_BYTES,
                    abbreviate(out->arena, statement, STATEMENT_CHARACTERS));
    }
}

static void write_doubts(Text *out, const Replayed *replayed) {
    if (!replayed->finished)
        text_printf(out, "note: the replay stops after %d cycles, and the block had not ended\n",
                    MOST_REPLAYED_CYCLES);
    if (replayed->data_branches)
        text_printf(out, "note: branches that depend on data were never taken; they ran %" PRId64 " times\n",
                    replayed->data_branches);
    VEC_EACH (opcode, &replayed->unknown_opcodes)
        text_printf(out, "note: %s is not modelled, and counts as one ALU instruction\n",
                    printable(out->arena, *opcode));
}

void report_replay(Text *out, const Replayed *replayed, int64_t ii) {
    const ReplayRole *pacer = replayed->pacer;
    text_printf(out, "%s: simulated, for the first block, with every load hitting in L2\n",
                abbreviate(out->arena, replayed->kernel->name, NAME_CHARACTERS));
    text_printf(out, "the block: %" PRId64 " cycles, with the tensor cores %.0f%% busy\n", replayed->cycles,
                percent(replayed->mma_cycles, (double)replayed->cycles));
    if (pacer)
        text_printf(out, "a trip: %.0f cycles, with the tensor cores %.0f%% busy", pacer->trip_cycles,
                    percent(pacer->trip_mma_cycles, pacer->trip_cycles));
    else
        text_add(out, "a trip: the loop is too short to become steady; try larger sizes");
    if (pacer && ii)
        text_printf(out, "; ii is %" PRId64, ii);
    text_add(out, "\n");
    if (replayed->work_tiles) {
        double overhead = replayed_tile_overhead(replayed);
        text_printf(out, "a work tile: %.0f cycles, the mean of %d",
                    (double)replayed->cycles / replayed->work_tiles, replayed->work_tiles);
        if (!isnan(overhead))
            text_printf(out, "; %.0f beyond its trips", overhead);
        text_add(out, "\n");
    }
    write_doubts(out, replayed);
    VEC_EACH (role, &replayed->roles)
        write_role(out, replayed, role);
}

void report_replay_listing(Text *out, const Replayed *replayed) {
    text_printf(out, "%s: simulated cycles, as means over the iterations of each role's loop\n",
                abbreviate(out->arena, replayed->kernel->name, NAME_CHARACTERS));
    VEC_EACH (role, &replayed->roles) {
        text_printf(out, "\n%s: %" PRId64 " iterations\n", replay_role_label(out->arena, role),
                    role->iterations);
        text_add(out, "  cycle    waits  mostly for      instruction\n");
        double cycle = 0;
        VEC_EACH (place, &role->loop) {
            double waits = (double)place->cycles / (double)role->iterations;
            cycle += waits + (double)place->runs / (double)role->iterations;
            text_printf(out, "%7.0f %8.1f  %-14s  %04x: %s\n", cycle, waits,
                        place->cycles ? stall_name(place->cause) : "", place->instruction * INSTRUCTION_BYTES,
                        printable(out->arena, replayed->kernel->code.at[place->instruction].text));
        }
    }
}

static json_t *real_or_null(double value, bool known) {
    return known ? json_real(value) : json_null();
}

static json_t *role_json(Arena *arena, const Replayed *replayed, const ReplayRole *role) {
    json_t *cycles = json_object();
    for (Stall stall = STALL_NONE; stall < STALLS; stall++)
        json_object_set_new(cycles, stall_name(stall), json_integer(role->cycles[stall]));
    json_t *places = json_array();
    VEC_EACH (place, &role->places)
        json_array_append_new(
            places,
            json_pack("{s:i, s:s, s:s, s:I}", "address", place->instruction * INSTRUCTION_BYTES,
                      "instruction", printable(arena, replayed->kernel->code.at[place->instruction].text),
                      "cause", stall_name(place->cause), "cycles", (json_int_t)place->cycles));
    bool loops = role->trip_cycles > 0;
    return json_pack("{s:s?, s:i, s:i, s:o, s:o, s:o, s:o}", "name", role->name, "first_warp",
                     role->first_warp, "warps", role->warps, "trip_cycles",
                     real_or_null(role->trip_cycles, loops), "trip_instructions",
                     real_or_null(role->trip_instructions, loops), "cycles", cycles, "stalls", places);
}

void report_replay_json(Text *out, const Replayed *replayed, int64_t ii) {
    Arena *arena = out->arena;
    const ReplayRole *pacer = replayed->pacer;
    double overhead = replayed_tile_overhead(replayed);
    json_t *roles = json_array();
    VEC_EACH (role, &replayed->roles)
        json_array_append_new(roles, role_json(arena, replayed, role));
    json_t *unknown = json_array();
    VEC_EACH (opcode, &replayed->unknown_opcodes)
        json_array_append_new(unknown, json_string(printable(arena, *opcode)));
    json_t *simulated = json_pack(
        "{s:I, s:b, s:f, s:o, s:o, s:i, s:o, s:I, s:o, s:o}", "cycles", (json_int_t)replayed->cycles,
        "finished", replayed->finished, "mma_cycles", replayed->mma_cycles, "trip_cycles",
        real_or_null(pacer ? pacer->trip_cycles : 0, pacer), "trip_mma_cycles",
        real_or_null(pacer ? pacer->trip_mma_cycles : 0, pacer), "work_tiles", replayed->work_tiles,
        "work_tile_overhead", real_or_null(overhead, !isnan(overhead)), "data_branches",
        (json_int_t)replayed->data_branches, "unknown_opcodes", unknown, "roles", roles);
    json_write(out,
               json_pack("{s:s, s:o, s:o}", "name", printable(arena, replayed->kernel->name), "ii",
                         ii ? json_integer(ii) : json_null(), "simulated", simulated),
               JSON_INDENT(2) | JSON_REAL_PRECISION(8));
    text_add(out, "\n");
}
