// Adds events to the open list of a file in the Trace Event format.
#ifndef TWILL_REPORT_TRACE_EVENT_H
#define TWILL_REPORT_TRACE_EVENT_H

#include "base/json.h"

static inline void trace_write_event(Text *out, json_t *event) {
    text_add(out, out->data[out->length - 1] == '[' ? "\n" : ",\n");
    json_write(out, event, JSON_COMPACT);
}

// Of a process if `thread` is 0.
static inline void trace_write_name(Text *out, int process, int thread, const char *name) {
    trace_write_event(out, json_pack("{s:s, s:s, s:i, s:i, s:{s:s}}", "ph", "M", "name",
                                     thread ? "thread_name" : "process_name", "pid", process, "tid", thread,
                                     "args", "name", name));
}

#endif
