// The planner of a program: it cuts each step's work tiles into records, finds what each must wait for, and
// deals them to a queue for each SM. It is both C and C++: the library includes it, and generated files carry
// a copy, for which a line `//- name ...` begins each part.
#pragma once

#include "chain/script.h"
#include "plan/queues.h"

//- Measure measure_script
enum { MOST_RECORDS = 1 << 22, UNEVEN_RECORDS = 4, ASSUMED_TRIPS = 8 };
enum { IS_PLANNABLE = -1, IS_TOO_LARGE = -2 };

typedef struct Measure {
    int fault; // one of those two, or else the first demand that is not met
    size_t passes, records, spans;
    size_t counters, first_record;         // in words of the plan
    size_t scratch_bytes, workspace_bytes; // the plan follows the scratch tensors
    size_t memory_bytes;                   // that the planner works in
} Measure;

// One step in one trip of its loops.
typedef struct Pass {
    int step;
    unsigned first, end; // records
    unsigned settled;    // the most of any of them
    uint64_t finish;
    size_t boxes; // where those of the whole pass begin. Each record's follow
} Pass;

// What is known of a record once it is dealt.
typedef struct Dealt {
    unsigned settled; // all records before this one have ended when it starts
    uint64_t finish;  // in predicted cycles
} Dealt;

// The elements from `first` up to `end` along one dimension.
typedef struct Stretch {
    int first, end;
} Stretch;

// -1 if there are 2^31 or more.
static inline long long count_tiles(const Walk *walk, const ScriptStep *step) {
    long long tiles = 1;
    for (int t = step->grid[0]; t < step->grid[1]; t += 2)
        tiles = least_of(tiles * walk_extent(walk, t + 1), 1LL << 31);
    return tiles > INT32_MAX ? -1 : tiles;
}

// Evaluates a step's terms over its work tiles from `first` up to `end`. The last index changes fastest.
static inline void evaluate_tiles(Walk *walk, const ScriptStep *step, long long first, long long end) {
    long long last = end - 1;
    for (int t = step->grid[1] - 2; t >= step->grid[0]; t -= 2) {
        const long long extent = greatest_of(walk_extent(walk, t + 1), 1);
        const bool wraps = first / extent != last / extent;
        walk->spans[t] = wraps ? span_of(0, extent - 1) : span_of(first % extent, last % extent);
        first /= extent;
        last /= extent;
    }
    evaluate_terms(walk->script, walk->spans, step->grid[1], step->terms[1]);
}

// Each SM gets one record, or several if the work tiles may differ in length. It evaluates the whole pass.
static inline long long tiles_in_record(Walk *walk, const ScriptStep *step, long long tiles, int queues) {
    evaluate_tiles(walk, step, 0, tiles);
    const TermSpan trips = walk->spans[step->trips];
    const long long records = (long long)queues * (trips.low == trips.high ? 1 : UNEVEN_RECORDS);
    return (tiles + records - 1) / records;
}

static inline size_t count_stretches(const Script *script, const ScriptStep *step) {
    size_t count = 0;
    for (int i = step->touches[0]; i < step->touches[1]; i++)
        count += script->touches[i].kind == TOUCH_AHEAD ? 0 : script->tensors[script->touches[i].tensor].rank;
    return count;
}

static inline size_t aligned_words(size_t words) {
    return (words + PLAN_ALIGNMENT - 1) / PLAN_ALIGNMENT * PLAN_ALIGNMENT;
}

// `walk` is at the start. After a fault its terms are those that show it. With no queues there is no plan.
static inline Measure measure_script(Walk *walk, int queues) {
    const Script *script = walk->script;
    Measure measure = {IS_TOO_LARGE, 0, 0, 0, 0, 0, 0, 0, 0};
    const long long scratch = scratch_offset(walk, script->tensor_count, NULL);
    for (int at; (at = walk_next(walk)) != WALK_HAS_ENDED; measure.passes++) {
        if (at == WALK_IS_TOO_LONG || scratch < 0)
            return measure;
        const ScriptStep *step = &script->steps[at];
        for (int demand = step->demands[0]; demand < step->demands[1]; demand++) {
            if (walk->spans[script->demands[demand]].low <= 0) {
                measure.fault = demand;
                return measure;
            }
        }
        const long long tiles = count_tiles(walk, step);
        const size_t records =
            tiles > 0 && queues ? (size_t)((tiles - 1) / tiles_in_record(walk, step, tiles, queues)) + 1 : 0;
        measure.records += records;
        measure.spans += (records + 1) * count_stretches(script, step);
        if (tiles < 0 || measure.records > MOST_RECORDS)
            return measure;
    }
    measure.fault = scratch < 0 ? IS_TOO_LARGE : IS_PLANNABLE;
    measure.first_record = aligned_words((size_t)RECORDS_HEAD + script->size_count + AT_QUEUES + queues);
    measure.counters = measure.first_record + sizeof(Record) / 4 * measure.records;
    measure.scratch_bytes = (size_t)scratch;
    measure.workspace_bytes = measure.scratch_bytes + 4 * (measure.counters + aligned_words(measure.records));
    measure.memory_bytes = 5 * sizeof(uint64_t) * queues + sizeof(Pass) * measure.passes +
                           sizeof(Dealt) * measure.records + sizeof(Stretch) * measure.spans + 1;
    return measure;
}

//- deal_records
// A record waits for all that lies more passes back than this, so that planning takes linear time.
enum { PASSES_COMPARED = 64, AHEAD_BYTES = 128 << 10 };

typedef struct Dealer {
    Walk *walk;
    Record *records;
    Dealt *dealt;
    Pass *passes;
    Stretch *stretches;
    unsigned *heads;
    uint64_t *tails; // of each queue: its last record, from 1
    Tournament queues;
    size_t stretch_count;
    unsigned pass_count, record_count;
} Dealer;

static inline Stretch touched_stretch(const Walk *walk, const Touch *touch, int d) {
    const TermSpan first = walk->spans[touch->first[d]];
    const Stretch stretch = {(int)greatest_of(first.low, 0),
                             (int)least_of(first.high + touch->extent[d], walk->spans[touch->end[d]].high)};
    return stretch;
}

// A box around what the evaluated work tiles touch, for each access of a tensor that is written.
static inline void add_boxes(Dealer *dealer, const ScriptStep *step) {
    const Script *script = dealer->walk->script;
    for (const Touch *touch = script->touches + step->touches[0]; touch < script->touches + step->touches[1];
         touch++)
        for (int d = 0; touch->kind != TOUCH_AHEAD && d < script->tensors[touch->tensor].rank; d++)
            dealer->stretches[dealer->stretch_count++] = touched_stretch(dealer->walk, touch, d);
}

static inline bool boxes_meet(const Stretch *a, const Stretch *b, int rank) {
    for (int d = 0; d < rank; d++)
        if (greatest_of(a[d].first, b[d].first) >= least_of(a[d].end, b[d].end))
            return false;
    return true;
}

// Reads need no order among themselves, and nor do additions. A step's TOUCH_AHEAD come last.
static inline bool need_order(const Script *script, const ScriptStep *early, const Stretch *early_boxes,
                              const ScriptStep *late, const Stretch *late_boxes) {
    for (int i = early->touches[0]; i < early->touches[1] && script->touches[i].kind != TOUCH_AHEAD; i++) {
        const Touch *a = &script->touches[i];
        const int rank = script->tensors[a->tensor].rank;
        const Stretch *box = late_boxes;
        for (int k = late->touches[0]; k < late->touches[1] && script->touches[k].kind != TOUCH_AHEAD; k++) {
            const Touch *b = &script->touches[k];
            if (a->tensor == b->tensor && (a->kind != b->kind || a->kind == TOUCH_WRITES) &&
                boxes_meet(early_boxes, box, rank))
                return true;
            box += script->tensors[b->tensor].rank;
        }
        early_boxes += rank;
    }
    return false;
}

// The records of an earlier pass that the boxes must follow, with any that lie between them.
static inline Stretch find_followed(const Dealer *dealer, const Pass *earlier, const ScriptStep *step,
                                    const Stretch *boxes) {
    const Script *script = dealer->walk->script;
    const ScriptStep *theirs = &script->steps[earlier->step];
    const size_t each = count_stretches(script, theirs);
    const Stretch *whole = dealer->stretches + earlier->boxes;
    int first = 0;
    int end = need_order(script, theirs, whole, step, boxes) ? (int)(earlier->end - earlier->first) : 0;
    while (first < end && !need_order(script, theirs, whole + each * (first + 1), step, boxes))
        first++;
    while (first < end - 1 && !need_order(script, theirs, whole + each * end, step, boxes))
        end--;
    const Stretch followed = {(int)earlier->first + first, (int)earlier->first + end};
    return followed;
}

// Waits are added from the latest back. Once there is no room for another, the last one grows.
static inline void add_wait(Record *record, int *count, unsigned first, unsigned end) {
    if (!*count || (*count < RECORD_WAITS && record->waits[*count - 1][0] > end))
        record->waits[(*count)++][1] = end;
    record->waits[*count - 1][0] = first;
}

// Of the followed records: the most that is settled for any, and the last to finish.
static inline void learn_from(const Dealer *dealer, const Pass *pass, Stretch followed, Dealt *start) {
    const bool is_whole = (unsigned)followed.first == pass->first && (unsigned)followed.end == pass->end;
    for (int r = followed.first; r < (is_whole ? followed.first + 1 : followed.end); r++) {
        const unsigned settled = is_whole ? pass->settled : dealer->dealt[r].settled;
        const uint64_t finish = is_whole ? pass->finish : dealer->dealt[r].finish;
        start->settled = settled > start->settled ? settled : start->settled;
        start->finish = finish > start->finish ? finish : start->finish;
    }
}

// It leaves out what those that it waits for have waited for. Gives what is settled then, and when.
static inline Dealt find_waits(const Dealer *dealer, const ScriptStep *step, const Stretch *boxes,
                               Record *record) {
    Dealt start = {0, 0};
    int count = 0;
    for (unsigned back = 1; back <= dealer->pass_count; back++) {
        const Pass *earlier = &dealer->passes[dealer->pass_count - back];
        const unsigned settled = start.settled;
        if (earlier->end <= settled)
            break;
        if (back > PASSES_COMPARED) {
            add_wait(record, &count, settled, earlier->end);
            break;
        }
        const Stretch followed = find_followed(dealer, earlier, step, boxes);
        if (followed.first == followed.end || (unsigned)followed.end <= settled)
            continue;
        add_wait(record, &count, (unsigned)greatest_of(followed.first, settled), (unsigned)followed.end);
        learn_from(dealer, earlier, followed, &start);
    }
    while (count-- > 0)
        if (record->waits[count][0] <= start.settled && record->waits[count][1] > start.settled)
            start.settled = record->waits[count][1];
    return start;
}

// What the first work tile reads first, of a dense tensor.
static inline Ahead find_ahead(const Walk *walk, const Touch *touch, long long budget) {
    const ScriptTensor *tensor = &walk->script->tensors[touch->tensor];
    const int last = tensor->rank - 1;
    Ahead ahead = {0, (unsigned)touch->tensor, 0, 0, 0};
    long long offset = 0;
    long long rows = 1;
    long long width = 0;
    for (int d = 0; d <= last; d++) {
        const Stretch stretch = touched_stretch(walk, touch, d);
        if (stretch.first >= stretch.end)
            return ahead;
        offset = offset * walk_extent(walk, tensor->shape[d]) + stretch.first;
        rows = d == last - 1 ? stretch.end - stretch.first : rows;
        width = (long long)(stretch.end - stretch.first) * tensor->bits / 8;
    }
    const long long pitch = walk_extent(walk, tensor->shape[last]) * tensor->bits / 8;
    width = least_of(width, budget / least_of(rows, last ? touch->extent[last - 1] : 1)) / 16 * 16;
    if (!width || offset * tensor->bits % 128 || pitch % 16 || pitch > INT32_MAX)
        return ahead;
    ahead.offset = (unsigned long long)(offset * tensor->bits / 8);
    ahead.rows = (unsigned)least_of(rows, budget / width);
    ahead.width = (unsigned)width;
    ahead.pitch = (unsigned)pitch;
    return ahead;
}

static inline void find_aheads(const Walk *walk, const ScriptStep *step, Record *record) {
    const Touch *touches = walk->script->touches;
    int first = step->touches[0];
    while (first < step->touches[1] && touches[first].kind != TOUCH_AHEAD)
        first++;
    long long budget = AHEAD_BYTES;
    for (int i = step->touches[1] - first - 1; i >= 0;
         i--) { // the largest stands first, and gets what is left
        record->aheads[i] = find_ahead(walk, &touches[first + i], budget / (i + 1));
        budget -= (long long)record->aheads[i].rows * record->aheads[i].width;
    }
}

// It goes to the queue that is free first.
static inline uint64_t enqueue_record(Dealer *dealer, const ScriptStep *step, unsigned number,
                                      uint64_t ready) {
    Record *record = &dealer->records[number];
    const TermSpan trips = dealer->walk->spans[step->trips];
    const long long mean = trips.high - trips.low > MOST_PASSES ? (long long)ASSUMED_TRIPS
                                                                : greatest_of(trips.low + trips.high, 0) / 2;
    const uint64_t cycles = capped(capped((uint64_t)mean * step->trip_cycles + step->tile_cycles) *
                                   (record->end - record->first));
    const uint64_t idle_from = dealer->queues.keys[1] >> dealer->queues.bits;
    const uint64_t key = tournament_add(dealer->queues, (ready > idle_from ? ready - idle_from : 0) + cycles);
    record->queue = (unsigned)(key & ((1U << dealer->queues.bits) - 1));
    uint64_t *tail = &dealer->tails[record->queue];
    *(*tail ? &dealer->records[*tail - 1].next : &dealer->heads[record->queue]) = number;
    *tail = number + 1;
    return key >> dealer->queues.bits;
}

static inline void deal_pass(Dealer *dealer, int at, int queues) {
    Walk *walk = dealer->walk;
    const ScriptStep *step = &walk->script->steps[at];
    const long long tiles = count_tiles(walk, step);
    if (!tiles)
        return;
    const long long each = tiles_in_record(walk, step, tiles, queues);
    Pass pass = {at, dealer->record_count, dealer->record_count, 0, 0, dealer->stretch_count};
    add_boxes(dealer, step);
    for (long long first = 0; first < tiles; first += each, pass.end++) {
        const Record empty = {(unsigned)at,
                              (unsigned)first,
                              (unsigned)least_of(first + each, tiles),
                              NO_RECORD,
                              {0},
                              {{0}},
                              {{0, 0, 0, 0, 0}},
                              (unsigned)walk->passes - 1,
                              0,
                              {0}};
        Record *record = &dealer->records[pass.end];
        *record = empty;
        for (int depth = 0; depth < walk->depth; depth++)
            record->indices[depth] = (int)walk->spans[walk->script->steps[walk->loops[depth]].index].low;
        const Stretch *boxes = dealer->stretches + dealer->stretch_count;
        evaluate_tiles(walk, step, record->first, record->end);
        add_boxes(dealer, step);
        find_aheads(walk, step, record);
        Dealt dealt = find_waits(dealer, step, boxes, record);
        dealt.finish = enqueue_record(dealer, step, pass.end, dealt.finish);
        dealer->dealt[pass.end] = dealt;
        pass.settled = dealt.settled > pass.settled ? dealt.settled : pass.settled;
        pass.finish = dealt.finish > pass.finish ? dealt.finish : pass.finish;
    }
    dealer->record_count = pass.end;
    dealer->passes[dealer->pass_count++] = pass;
}

// `walk` is at the start, and `memory` is zeros, of the measure's size.
static inline void deal_records(Walk *walk, int queues, const Measure *measure, void *memory,
                                uint32_t *plan) {
    const Script *script = walk->script;
    for (size_t word = 0; word < measure->first_record; word++)
        plan[word] = 0;
    for (size_t word = 0; word < aligned_words(measure->records); word++)
        plan[measure->counters + word] = 0;
    plan[0] = RECORDS_VERSION;
    plan[1] = script->fingerprint;
    plan[2] = (uint32_t)queues;
    for (int s = 0; s < script->size_count; s++)
        plan[RECORDS_HEAD + s] = (uint32_t)walk->spans[s].low;
    uint32_t *head = plan + RECORDS_HEAD + script->size_count;
    head[AT_COUNTERS] = (uint32_t)measure->counters;

    if (!queues)
        return;
    for (int queue = 0; queue < queues; queue++)
        head[AT_QUEUES + queue] = NO_RECORD;

    uint64_t *tails = (uint64_t *)memory;
    Pass *passes = (Pass *)(tails + 5 * (size_t)queues);
    Dealt *dealt = (Dealt *)(passes + measure->passes);
    Dealer dealer = {walk,
                     (Record *)(plan + measure->first_record),
                     dealt,
                     passes,
                     (Stretch *)(dealt + measure->records),
                     head + AT_QUEUES,
                     tails,
                     tournament_start(tails + queues, (uint32_t)queues),
                     0,
                     0,
                     0};
    for (int at; (at = walk_next(walk)) >= 0;)
        deal_pass(&dealer, at, queues);
}
