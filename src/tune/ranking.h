// Findings for people, and as a data set.
#ifndef TWILL_TUNE_RANKING_H
#define TWILL_TUNE_RANKING_H

#include "report/table.h"
#include "results/findings.h"

// The best candidate of each of the best `most` points, with the figures that tell them apart.
Table ranking_table(Arena *arena, const Findings *findings, int most);

Table ranking_data_set(Arena *arena, const Findings *findings); // every figure of every candidate

// Why candidates cannot be used, then the table.
void ranking_write(Text *out, const Findings *findings, int most);

const char *candidate_params(Arena *arena, const Findings *findings,
                             const Candidate *candidate); // "BM=64 BN=128"

#endif
