// What a replay found: as text, as JSON, and as a timeline. Every figure is simulated, and says so.
#ifndef TWILL_REPORT_REPLAY_H
#define TWILL_REPORT_REPLAY_H

#include "replay/replay.h"

// `ii` is the solver's, or 0 for a cubin.
void report_replay(Text *out, const Replayed *replayed, int64_t ii);
void report_replay_json(Text *out, const Replayed *replayed, int64_t ii);

// Each role's loop, with the cycles that its instructions wait.
void report_replay_listing(Text *out, const Replayed *replayed);

// replay_timeline.c
void report_replay_trace(Text *out, const Replayed *replayed);
void report_replay_svg(Text *out, const Replayed *replayed);

const char *replay_role_label(Arena *arena, const ReplayRole *role); // "loader (warp 8)", or "warps 0-3"

#endif
