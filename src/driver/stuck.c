#include "driver/stuck.h"

enum { BLOCK_WARPS = STUCK_WAITS / 2 };

void stuck_waits_describe(Diag *diag, const StuckWait *waits) {
    for (int i = 0; i < STUCK_WAITS; i++) {
        const StuckWait *wait = &waits[i];
        if (!wait->written)
            continue;
        diag_note(diag, "hang: block %u, %.*s (warp %d) waits for use %u of `%.*s` to be %.*s\n", wait->block,
                  COUNT_OF(wait->role), wait->role, i % BLOCK_WARPS, wait->use, COUNT_OF(wait->ring),
                  wait->ring, COUNT_OF(wait->state), wait->state);
    }
}
