// Findings as the JSON file that `tune` saves (docs/tuning.md), and candidates as its rows.
#ifndef TWILL_RESULTS_RESULT_H
#define TWILL_RESULTS_RESULT_H

#include "base/yaml.h"
#include "results/findings.h"

void result_write(Text *out, const Findings *findings);

// Whether a file begins as a result does, of any version.
bool result_is_meant(const Source *source);
bool result_is_at(Arena *arena, const char *path); // only a regular file is looked at

// The candidates keep their order, and their points are left at 0.
bool result_read(Arena *arena, Diag *diag, const Source *source, Findings *findings);
bool result_load(Arena *arena, Diag *diag, const char *path, Findings *findings);

const YamlNode *result_kernel(Arena *arena, Diag *diag, const char *path, const Findings *findings);

// The same JSON on one line, with no spaces.
const char *json_compact(Arena *arena, const char *json);

#endif
