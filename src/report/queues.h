// A chain's queues with their predicted times: as text, as a picture and as a trace.
#ifndef TWILL_REPORT_QUEUES_H
#define TWILL_REPORT_QUEUES_H

#include "chain/chain.h"

// In microseconds from the kernel's start.
typedef struct RecordTime {
    double idle_from, start, finish; // it waits from the first to the second
    int cause;                       // the record whose end lets it start, or NONE
    bool is_critical;
} RecordTime;

typedef struct StepTotals {
    double passes, work_tiles, records;
    double alone_us, critical_us; // in launches of its own; on the one launch's critical path
} StepTotals;

typedef struct Forecast {
    const Chain *chain;
    Queues queues;
    RecordTime *times;
    StepTotals *steps;
    double one_ms, each_ms;
    double dram_ms, peak_dram_ms; // at the sustained rate, and at the peak
    double work_tiles, trips, flops;
} Forecast;

void report_forecast(Text *out, const Forecast *forecast); // a few lines
void report_queues(Text *out,
                   const Forecast *forecast); // the steps, the critical path, and each queue's start
void report_queues_svg(Text *out, const Forecast *forecast);
void report_queues_trace(Text *out, const Forecast *forecast);

#endif
