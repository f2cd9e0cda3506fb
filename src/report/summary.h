// What the solver found, or why it found nothing, in a few lines for people.
#ifndef TWILL_REPORT_SUMMARY_H
#define TWILL_REPORT_SUMMARY_H

#include "lower/kernel.h"
#include "smt/solve.h"

// Four lines: the interval and how good it is; the groups; the units; who found it and who proved it. Rounded
// costs and alternatives add theirs.
void report_summary(Text *out, const Graph *graph, const Schedule *schedule);

// One more line, if the tensor cores are busy for longer than the file's products need.
void report_padding(Text *out, const Kernel *kernel, const Schedule *schedule);

// Both are for after OUTCOME_INFEASIBLE or OUTCOME_BUDGET, and need the options' report. The first gives one
// line; the second finds a core, and gives a note of whole lines on it, or "".
const char *report_no_schedule(Arena *arena, const Graph *graph, const SolveOptions *options,
                               Outcome outcome);
const char *report_misfit(Arena *arena, const SolveOptions *options);

#endif
