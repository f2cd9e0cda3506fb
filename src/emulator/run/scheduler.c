// Interleaves the warps of a cluster and its asynchronous work, by the seed.
#include "emulator/instructions/instructions.h"

enum {
    TIMEOUT_ROUNDS = 256,    // of polls that fail while nothing else can run, before that is a deadlock
    SPIN_STEPS = 1 << 14,    // without a signal, before a late copy lands or a poll times out anyway
    PROGRESS_STEPS = 1 << 18 // between calls of the progress function
};

// An endless loop: this many instructions without any barrier or memory changing, or without a thread
// exiting or global memory changing.
static const uint64_t SIGNAL_LIMIT = 1 << 26, RESULT_LIMIT = 1 << 28;

bool completes_at_once(Launch *launch) {
    Completion completion = launch->options->completion;
    return completion == COMPLETION_EARLIEST ||
           (completion == COMPLETION_SEEDED && random_below(&launch->random, 3) == 0);
}

static Warp *choose_warp(Launch *launch) {
    int total = 0;
    for (const Warp *warp = launch->warps; warp < launch->warps + launch->warp_count; warp++)
        total += warp->live & ~warp->blocked ? warp->weight : 0;
    if (!total)
        return NULL;
    int ticket = random_below(&launch->random, total);
    for (Warp *warp = launch->warps;; warp++) {
        ticket -= warp->live & ~warp->blocked ? warp->weight : 0;
        if (ticket < 0)
            return warp;
    }
}

// Lets every suspended poll return false, in case its loop has something else to do.
static bool time_out_polls(Launch *launch) {
    bool any = false;
    for (Warp *warp = launch->warps; warp < launch->warps + launch->warp_count; warp++) {
        Lanes lanes = 0;
        EACH_LANE (lane, warp->blocked)
            lanes |= (Lanes)(warp->wait[lane] == WAIT_MBARRIER) << lane;
        warp->timed_out |= lanes;
        warp->polling &= ~lanes;
        warp_retry(warp, lanes);
        any |= lanes != 0;
    }
    return any;
}

static bool has_sleepers(const Launch *launch) {
    for (const Warp *warp = launch->warps; warp < launch->warps + launch->warp_count; warp++)
        if (warp_waiting(warp, WAIT_OTHER_CLUSTERS, 0))
            return true;
    return false;
}

static bool has_live_warps(const Launch *launch) {
    for (int i = 0; i < launch->block_count; i++)
        if (launch->blocks[i].live_warps)
            return true;
    return false;
}

// False if nothing is in flight.
static bool land_one(Launch *launch) {
    int commits = launch->commits.count;
    if (!commits || random_below(&launch->random, commits + launch->copies.count) >= commits)
        return copies_land_one(launch);
    commits_land_one(launch);
    return true;
}

static void stop_if_cancelled(Launch *launch) {
    if (watch_cancelled(launch->options->watch)) {
        diag_fail(launch->diag, STATUS_NO, "interrupted");
        longjmp(launch->stopped, 1);
    }
}

static void watch_for_spinning(Launch *launch, uint64_t before) {
    if (before / SPIN_STEPS != launch->steps / SPIN_STEPS &&
        launch->steps - launch->last_signal > SPIN_STEPS && !land_one(launch))
        time_out_polls(launch);
    if (launch->steps - launch->last_signal > SIGNAL_LIMIT ||
        launch->steps - launch->last_result > RESULT_LIMIT)
        report_endless_loop(launch);
    if (before / PROGRESS_STEPS != launch->steps / PROGRESS_STEPS)
        launch_report_progress(launch);
    stop_if_cancelled(launch);
}

bool cluster_run(Launch *launch) {
    for (Warp *warp = launch->warps; launch->residents && warp < launch->warps + launch->warp_count; warp++)
        warp_release(warp, warp_waiting(warp, WAIT_OTHER_CLUSTERS, 0));
    note_result(launch);
    for (;;) {
        Warp *warp = choose_warp(launch);
        if (warp) {
            uint64_t before = launch->steps;
            warp_run(warp, 1 << random_below(&launch->random, 11));
            if (launch->copies.count + launch->commits.count &&
                launch->options->completion == COMPLETION_SEEDED && random_below(&launch->random, 16) == 0)
                land_one(launch);
            watch_for_spinning(launch, before);
        } else if (!has_live_warps(launch)) {
            copies_land_all(launch);
            launch->commits.count = 0;
            return true;
        } else if (!land_one(launch)) {
            if (has_sleepers(launch))
                return false;
            if (launch->timeouts++ == TIMEOUT_ROUNDS || !time_out_polls(launch))
                report_deadlock(launch);
            // Each round takes twice as long, up to a second, so that a loop that watches a clock gives up.
            launch->idle_time += 1ULL << (launch->timeouts < 30 ? launch->timeouts : 30);
        }
    }
}
