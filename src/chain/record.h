// What a program's planner writes and its kernel reads. It is both C and C++: the library includes it, and
// generated files carry a copy, for which a line `//- name ...` begins each part.
#pragma once

//- Record Ahead
enum { RECORD_INDICES = 4, RECORD_WAITS = 4, RECORD_AHEADS = 2, NO_RECORD = 0x7FFFFFFF };

// A plan is 32-bit words: the format's version, the script's fingerprint, the count of queues, each size,
// where the counters are, and each queue's first record. The records follow, aligned, and then a counter for
// each: of the launches in which it has ended.
enum { RECORDS_VERSION = 1, RECORDS_HEAD = 3, AT_COUNTERS = 0, AT_QUEUES = 1, PLAN_ALIGNMENT = 32 };

// Rows of a tensor that no step writes, which may be brought into L2 at any time. All but `rows` are in
// bytes.
typedef struct Ahead {
    unsigned long long offset;
    unsigned tensor, rows, width, pitch;
} Ahead;

// Neighbouring work tiles of one step, for one SM. Records are numbered in the program's own order.
typedef struct Record {
    unsigned step, first, end;
    unsigned next;               // in its queue, or NO_RECORD
    int indices[RECORD_INDICES]; // of the loops around the step
    unsigned waits[RECORD_WAITS]
                  [2]; // it starts once the records from the one number up to the other have ended
    Ahead aheads[RECORD_AHEADS];
    unsigned pass, queue, unused[2]; // a pass is one step in one trip of its loops
} Record;
