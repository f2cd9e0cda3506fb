// The proof that a chain's queues cannot deadlock. It shares no code with the planner.
//
// Suppose that each record stands in just one queue, that the numbers rise along each queue, and that a
// record waits only for lower numbers. Then the lowest record that has not ended is at the front of its queue
// and waits for nothing. Its block is resident, and its step's own plan has no deadlock. So it ends. No count
// of SMs enters into this.
#include "chain/chain.h"

static bool refuse(Diag *diag, unsigned record, const char *fault) {
    return diag_fail(diag, STATUS_NO, "internal error: the queues may deadlock, as record %u %s", record,
                     fault);
}

static bool check_queue(Diag *diag, const Queues *queues, int queue, bool *queued) {
    for (unsigned r = queues->heads[queue]; r != NO_RECORD; r = queues->records[r].next) {
        if (r >= queues->measure.records || queued[r])
            return refuse(diag, r, "is queued twice, or does not exist");
        queued[r] = true;
        if (queues->records[r].next <= r)
            return refuse(diag, r, "stands before an earlier one");
        for (int i = 0; i < RECORD_WAITS; i++)
            if (queues->records[r].waits[i][1] > r)
                return refuse(diag, r, "waits for itself or a later one");
    }
    return true;
}

bool check_queues(Diag *diag, const Queues *queues) {
    bool *queued = NEW(diag->arena, bool, queues->measure.records);
    for (int queue = 0; queue < queues->count; queue++)
        if (!check_queue(diag, queues, queue, queued))
            return false;
    for (unsigned r = 0; r < queues->measure.records; r++)
        if (!queued[r])
            return refuse(diag, r, "is in no queue");
    return true;
}
