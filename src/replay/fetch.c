// The SM's cache of instructions, which all its warps share. It drops the line that was used longest ago.
#include "replay/state.h"

enum {
    LINE_BYTES = 128,
    LINE_INSTRUCTIONS = LINE_BYTES / INSTRUCTION_BYTES,
    LINES_AHEAD = 4, // of a warp, that are fetched too
};

void start_code_cache(Replay *replay, CodeCache *cache) {
    cache->count = (int)ceil_div(replay->kernel->code.count, LINE_INSTRUCTIONS);
    cache->lines = NEW(replay->arena, CodeLine, cache->count);
    cache->room = (int)(code_cache_bytes(replay->target) / LINE_BYTES);
}

static void drop_oldest(CodeCache *cache) {
    CodeLine *oldest = NULL;
    for (CodeLine *line = cache->lines; line < cache->lines + cache->count; line++)
        if (line->held && (!oldest || line->used < oldest->used))
            oldest = line;
    if (oldest)
        oldest->held = false;
}

static void request_line(const Replay *replay, CodeCache *cache, CodeLine *line) {
    const Target *target = replay->target;
    line->used = replay->now;
    if (line->held)
        return;
    line->held = true;
    if (cache->room) { // as if an earlier launch had left it there
        cache->room--;
        return;
    }
    drop_oldest(cache);
    line->arrives = port_take(&cache->port, replay->now, (double)LINE_BYTES / target->code_load_rate) +
                    target->code_latency;
}

void fetch_code(CodeCache *cache, ReplayWarp *warp) {
    int first = warp->paths[0].pc / LINE_INSTRUCTIONS;
    if (first == warp->line)
        return;
    for (int line = first; line <= first + LINES_AHEAD && line < cache->count; line++)
        request_line(warp->replay, cache, &cache->lines[line]);
    warp->line = first;
    warp->line_arrives = cache->lines[first].arrives;
}
