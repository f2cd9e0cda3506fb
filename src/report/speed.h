// What `bench` found, as text or JSON. Predicted, emulated and measured figures never share a name.
#ifndef TWILL_REPORT_SPEED_H
#define TWILL_REPORT_SPEED_H

#include "ir/program.h"

typedef struct Prediction {
    int64_t ii;
    int stages, sms, clock_mhz;
    int cluster; // as launched
    double waves;
    double trip_cycles, fill_trips;     // a loop takes that many trips' time more than it has trips
    const char *trip_limit;             // what sets those
    double loop_cycles, outside_cycles; // of the busiest SM: in its innermost loops, and the rest
    double dram_ms, least_dram_ms;      // the latter if nothing fell out of L2
    double exposed_cycles;              // of the rest, while DRAM idles: the first load and the last join
    double launch_ms;
    bool dram_limits;
    double cycles, milliseconds;       // of the whole
    double tensor_busy, tensor_useful; // shares of that
} Prediction;

// In milliseconds; `low` and `high` are the 10th and 90th percentiles.
typedef struct Times {
    int count; // 0 if nothing was timed
    double least, low, median, high, most;
} Times;

typedef struct Speed {
    const Program *program; // NULL if not even a prediction was made
    int work_tiles, checked_tiles;
    double trips, flops;
    Prediction prediction;
    const struct Forecast *forecast; // of a chain, whose `prediction` has only the totals; else NULL
    const char *device;              // NULL if there was none
    int device_sms;
    bool emulated;
    const char *validation; // the report of `run`
    Times times;
} Speed;

void report_prediction(Text *out, const Speed *speed);
void report_speed(Text *out, const Speed *speed);
void report_speed_json(Text *out, const Speed *speed);

#endif
