#include "report/speed.h"

#include "base/json.h"
#include "report/queues.h"

#include <inttypes.h>

static double teraflops(const Speed *speed, double milliseconds) {
    return milliseconds > 0 ? speed->flops / milliseconds / 1e9 : 0;
}

static void write_times(Text *out, const Speed *speed) {
    const Times *times = &speed->times;
    text_printf(out, "%s: %.4g ms", speed->emulated ? "emulated" : "measured", times->median);
    if (!speed->emulated)
        text_printf(out, ", %.1f TFLOP/s, %.0f%% of the predicted speed", teraflops(speed, times->median),
                    times->median > 0 ? 100 * speed->prediction.milliseconds / times->median : 0);
    text_printf(out, "\n  the median of %d; 80%% took %.4g to %.4g ms, and all %.4g to %.4g\n", times->count,
                times->low, times->high, times->least, times->most);
    if (speed->emulated)
        text_add(out, "  these are the emulator's times on this CPU, and mean nothing for a GPU\n");
    else if (speed->device_sms != speed->prediction.sms)
        text_printf(out, "  this GPU has %d SMs, and the prediction is for %d\n", speed->device_sms,
                    speed->prediction.sms);
}

void report_prediction(Text *out, const Speed *speed) {
    const Prediction *prediction = &speed->prediction;
    text_printf(out, "work: %d work tiles, %.0f trips, %.4g FLOP in MMAs\n", speed->work_tiles, speed->trips,
                speed->flops);
    text_printf(out, "predicted: %.4g ms, %.1f TFLOP/s\n", prediction->milliseconds,
                teraflops(speed, prediction->milliseconds));
    text_printf(out, "  %.2f waves on %d SMs at %d MHz, and %.1f us to launch\n", prediction->waves,
                prediction->sms, prediction->clock_mhz, prediction->launch_ms * 1e3);
    text_printf(out, "  a trip takes %.0f cycles, set by %s; ii is %" PRId64 "\n", prediction->trip_cycles,
                prediction->trip_limit, prediction->ii);
    if (prediction->tensor_busy > 0)
        text_printf(out,
                    "  the tensor cores are busy for %.0f%% of the time, and do useful work for %.0f%%\n",
                    100 * prediction->tensor_busy, 100 * prediction->tensor_useful);
    if (prediction->dram_limits)
        text_printf(out, "  DRAM is the limit: the SMs alone would take %.4g ms\n",
                    (prediction->loop_cycles + prediction->outside_cycles) / prediction->clock_mhz / 1e3);
}

void report_speed(Text *out, const Speed *speed) {
    if (speed->forecast)
        report_forecast(out, speed->forecast);
    else
        report_prediction(out, speed);
    text_add(out, speed->validation);
    if (speed->times.count) {
        text_printf(out, "checked: %d of %d work tiles\n", speed->checked_tiles, speed->work_tiles);
        write_times(out, speed);
    } else {
        text_add(out, "measured: nothing\n");
    }
}

static json_t *integers_of(const Argument *arguments, int count) {
    json_t *object = json_object();
    for (int i = 0; i < count; i++)
        json_object_set_new(object, arguments[i].name, json_integer(arguments[i].value.i));
    return object;
}

static json_t *times_of(const Speed *speed, bool emulated) {
    const Times *times = &speed->times;
    if (!times->count || speed->emulated != emulated)
        return json_null();
    json_t *object =
        json_pack("{s:i, s:f, s:f, s:f, s:f, s:f}", "repeats", times->count, "median_ms", times->median,
                  "min_ms", times->least, "p10_ms", times->low, "p90_ms", times->high, "max_ms", times->most);
    if (emulated)
        json_object_set_new(object, "note", json_string("the emulator's times mean nothing for a GPU"));
    else
        json_object_set_new(object, "tflops", json_real(teraflops(speed, times->median)));
    return object;
}

static json_t *forecast_of(const Speed *speed) {
    const Forecast *forecast = speed->forecast;
    return json_pack("{s:i, s:f, s:f, s:f, s:f, s:f}", "sms", forecast->queues.count, "ms",
                     speed->prediction.milliseconds, "one_ms", forecast->one_ms, "each_ms", forecast->each_ms,
                     "dram_ms", forecast->dram_ms, "peak_dram_ms", forecast->peak_dram_ms);
}

static json_t *prediction_of(const Speed *speed) {
    const Prediction *prediction = &speed->prediction;
    const struct {
        const char *key;
        double value;
    } reals[] = {{"waves", prediction->waves},
                 {"trip_cycles", prediction->trip_cycles},
                 {"fill_trips", prediction->fill_trips},
                 {"loop_cycles", prediction->loop_cycles},
                 {"outside_cycles", prediction->outside_cycles},
                 {"dram_ms", prediction->dram_ms},
                 {"least_dram_ms", prediction->least_dram_ms},
                 {"exposed_cycles", prediction->exposed_cycles},
                 {"launch_ms", prediction->launch_ms},
                 {"tensor_busy", prediction->tensor_busy},
                 {"tensor_useful", prediction->tensor_useful},
                 {"cycles", prediction->cycles},
                 {"ms", prediction->milliseconds},
                 {"tflops", teraflops(speed, prediction->milliseconds)}};
    json_t *object =
        json_pack("{s:I, s:i, s:i, s:i, s:i}", "ii", (json_int_t)prediction->ii, "stages", prediction->stages,
                  "sms", prediction->sms, "cluster", prediction->cluster, "clock_mhz", prediction->clock_mhz);
    for (int i = 0; i < COUNT_OF(reals); i++)
        json_object_set_new(object, reals[i].key, json_real(reals[i].value));
    return object;
}

void report_speed_json(Text *out, const Speed *speed) {
    const Program *program = speed->program;
    json_t *predicted = speed->forecast ? forecast_of(speed) : prediction_of(speed);
    json_t *device = speed->device ? json_pack("{s:s, s:i}", "name", speed->device, "sms", speed->device_sms)
                                   : json_null();
    json_write(out,
               json_pack("{s:s, s:o, s:o, s:i, s:f, s:f, s:o, s:o, s:i, s:s, s:o, s:o}", "name",
                         program->name, "params", integers_of(program->params.at, program->params.count),
                         "sizes", integers_of(program->sizes.at, program->sizes.count), "work_tiles",
                         speed->work_tiles, "trips", speed->trips, "flops", speed->flops, "predicted",
                         predicted, "device", device, "checked_work_tiles",
                         speed->times.count ? speed->checked_tiles : 0, "validation", speed->validation,
                         "measured", times_of(speed, false), "emulated", times_of(speed, true)),
               JSON_INDENT(2) | JSON_REAL_PRECISION(15));
    text_add(out, "\n");
}
