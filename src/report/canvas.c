#include "report/canvas.h"

#include "report/escape.h"

#include <math.h>
#include <string.h>

enum { GAP = 6, LINE_HEIGHT = 8, LONGEST_LINE = 48 }; // between callouts, and of their lines
static const double SUBSCRIPT_SCALE = 0.75;

void canvas_box(Text *out, Box box, const char *style, const char *tooltip) {
    text_printf(out, "<rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\" %s", box.left, box.top,
                box.right - box.left, box.bottom - box.top, style);
    if (tooltip)
        text_printf(out, "><title>%s</title></rect>\n", escape_xml(out->arena, tooltip));
    else
        text_add(out, "/>\n");
}

void canvas_line(Text *out, Point from, Point to, const char *style) {
    text_printf(out, "<path d=\"M%.1f %.1fL%.1f %.1f\" %s/>\n", from.x, from.y, to.x, to.y, style);
}

void canvas_arrow(Text *out, Point from, Point to, const char *colour) {
    const double head = 4.5, half = 1.7, angle = atan2(to.y - from.y, to.x - from.x);
    Point along = {cos(angle), sin(angle)}, base = {to.x - head * along.x, to.y - head * along.y};
    text_printf(out,
                "<path d=\"M%.1f %.1fL%.1f %.1fM%.1f %.1fL%.1f %.1fL%.1f %.1fZ\" stroke=\"%s\" fill=\"%s\" "
                "stroke-width=\"0.7\"/>\n",
                from.x, from.y, base.x, base.y, to.x, to.y, base.x - half * along.y, base.y + half * along.x,
                base.x + half * along.y, base.y - half * along.x, colour, colour);
}

void canvas_triangle(Text *out, Point tip) {
    text_printf(out, "<path d=\"M%.1f %.1fl-2.8 -5h5.6z\"/>\n", tip.x, tip.y);
}

void canvas_text(Text *out, Point at, const char *style, const char *text) {
    text_printf(out, "<text x=\"%.1f\" y=\"%.1f\"%s%s>%s</text>\n", at.x, at.y, *style ? " " : "", style,
                escape_xml(out->arena, text));
}

static double character_width(unsigned char first_byte) {
    static const struct {
        const char *characters;
        double ems;
    } WIDTHS[] = {{" !',./:;I[\\]fijlt|", 0.28}, {"()-r{}\"*`", 0.35}, {"%@MWm", 0.94}, {"&w", 0.72}};
    if (first_byte >= 0xE0)
        return 1;
    if (first_byte >= 0x80)
        return first_byte >= 0xC0 ? 0.65 : 0;
    for (int i = 0; i < COUNT_OF(WIDTHS); i++)
        if (strchr(WIDTHS[i].characters, first_byte))
            return WIDTHS[i].ems;
    return first_byte >= 'A' && first_byte <= 'Z' ? 0.72 : 0.56;
}

double canvas_text_width(const char *text, double size) {
    double ems = 0;
    for (; *text; text++)
        ems += character_width((unsigned char)*text);
    return ems * size;
}

double label_width(Label label) {
    return canvas_text_width(label.text, label.size) +
           canvas_text_width(label.subscript < 10 ? "0" : "00", label.size * SUBSCRIPT_SCALE);
}

void canvas_label(Text *out, Point at, Label label, bool upright) {
    text_printf(
        out, upright ? "<text transform=\"translate(%.1f %.1f)rotate(-90)\"" : "<text x=\"%.1f\" y=\"%.1f\"",
        at.x, at.y);
    text_printf(out, " font-size=\"%g\">%s<tspan dx=\"0.6\" dy=\"2\" font-size=\"%g\">%d</tspan></text>\n",
                label.size, escape_xml(out->arena, label.text), label.size * SUBSCRIPT_SCALE,
                label.subscript);
}

typedef struct Slot {
    const Callout *callout;
    double left, width;
} Slot;
typedef VEC(Slot) Slots;

// Labels that would overlap move as one run, to the mean of their wishes. A run's origin is where the row
// would begin if all labels before it touched too.
static Slots spread(Arena *arena, const Callouts *callouts, double left, double right, bool upright) {
    typedef struct Run {
        double origin;
        int count;
    } Run;
    Slots slots = {0};
    VEC(Run) runs = {0};
    double total = 0;
    VEC_EACH (callout, callouts) {
        double width = upright ? callout->label.size : label_width(callout->label) + GAP;
        if (total + width > right - left)
            break;
        Run run = {callout->x - width / 2 - total, 1};
        while (runs.count && runs.at[runs.count - 1].origin > run.origin) {
            Run before = runs.at[--runs.count];
            int both = before.count + run.count;
            run = (Run){(before.origin * before.count + run.origin * run.count) / both, both};
        }
        VEC_PUSH(arena, &runs, run);
        VEC_PUSH(arena, &slots, (Slot){callout, total, width});
        total += width;
    }
    int slot = 0;
    VEC_EACH (run, &runs)
        for (int i = 0; i < run->count; i++)
            slots.at[slot++].left += fmax(fmin(run->origin, right - total), left);
    return slots;
}

// Where a label's line leaves it.
static double foot(const Slot *slot) {
    double inset = fmin(slot->width / 2, 2 * GAP);
    return fmin(fmax(slot->callout->x, slot->left + inset), slot->left + slot->width - inset);
}

double canvas_callouts(Text *out, const Callouts *callouts, double left, double right, double top) {
    Slots slots = spread(out->arena, callouts, left, right, false);
    bool upright = slots.count < callouts->count;
    VEC_EACH (slot, &slots)
        upright |= fabs(foot(slot) - slot->callout->x) > LONGEST_LINE;
    if (upright)
        slots = spread(out->arena, callouts, left, right, true);
    double base = top;
    VEC_EACH (callout, callouts)
        base = fmax(base, top + 3 + ceil(upright ? label_width(callout->label) : callout->label.size));
    VEC_EACH (slot, &slots) {
        Label label = slot->callout->label;
        double inset = upright ? 0 : GAP / 2.0 - 1;
        canvas_box(out,
                   (Box){slot->left + inset, base - 1 - (upright ? label_width(label) : label.size),
                         slot->left + slot->width - inset, base},
                   "fill=\"white\" opacity=\"0.85\"", NULL);
        canvas_label(out,
                     upright ? (Point){slot->left + 0.75 * label.size, base - 1}
                             : (Point){slot->left + GAP / 2.0, base - 3},
                     label, upright);
        canvas_line(out, (Point){foot(slot), base}, (Point){slot->callout->x, base + LINE_HEIGHT}, RULE);
    }
    return callouts->count ? base + LINE_HEIGHT - top : 0;
}
