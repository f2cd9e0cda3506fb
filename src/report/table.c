#include "report/table.h"

#include "base/integer.h"
#include "base/json.h"
#include "report/escape.h"

#include <string.h>

enum { JSON_VERSION = 1 };

typedef const char *Escape(Arena *arena, const char *text);

// Row -1 is the headings.
static const char *cell(Text *out, const Table *table, int row, int column, Escape *escape) {
    const char *text = row < 0 ? table->columns.at[column].heading : table->rows.at[row].cells[column];
    if (!text)
        return "";
    return row >= 0 && table->columns.at[column].numeric ? text : escape(out->arena, text);
}

static const char *note(Text *out, const Table *table, int row, Escape *escape) {
    if (row < 0)
        return "note";
    return table->rows.at[row].note ? escape(out->arena, table->rows.at[row].note) : "";
}

// A note begins where its row's cells end.
static int filled_columns(const Table *table, int row) {
    int count = table->columns.count;
    while (row >= 0 && count && !table->rows.at[row].cells[count - 1])
        count--;
    return count;
}

void table_write_text(Text *out, const Table *table) {
    int *widths = NEW(out->arena, int, table->columns.count);
    for (int row = -1; row < table->rows.count; row++)
        for (int column = 0; column < table->columns.count; column++)
            widths[column] =
                (int)max_of(widths[column], count_characters(cell(out, table, row, column, printable)));
    for (int row = -1; row < table->rows.count; row++) {
        int blanks = 0;
        text_add(out, row > 0 && table->rows.at[row].opens ? "\n" : "");
        for (int column = 0; column < filled_columns(table, row); column++) {
            const char *text = cell(out, table, row, column, printable);
            int spare = widths[column] - count_characters(text),
                before = table->columns.at[column].numeric ? spare : 0;
            text_printf(out, "%*s%s", blanks + before, "", text);
            blanks = spare - before + 2;
        }
        if (row >= 0 && table->rows.at[row].note)
            text_printf(out, "%*s%s", blanks, "", note(out, table, row, printable));
        text_add(out, "\n");
    }
}

void table_write_csv(Text *out, const Table *table) {
    for (int row = -1; row < table->rows.count; row++) {
        for (int column = 0; column < table->columns.count; column++)
            text_printf(out, "%s,", cell(out, table, row, column, escape_csv));
        text_printf(out, "%s\n", note(out, table, row, escape_csv));
    }
}

void table_write_markdown(Text *out, const Table *table) {
    bool notes = false;
    VEC_EACH (row, &table->rows)
        notes |= row->note != NULL;
    for (int row = -1; row < table->rows.count; row++) {
        for (int column = 0; column < table->columns.count; column++)
            text_printf(out, "| %s ", cell(out, table, row, column, escape_markdown));
        if (notes)
            text_printf(out, "| %s ", note(out, table, row, escape_markdown));
        text_add(out, "|\n");
        if (row >= 0)
            continue;
        VEC_EACH (column, &table->columns)
            text_add(out, column->numeric ? "| ---: " : "| --- ");
        text_add(out, notes ? "| --- |\n" : "|\n");
    }
}

// A long heading breaks at its first blank, so that the table fits a page.
static const char *latex_heading(Arena *arena, const char *heading) {
    enum { LONG = 8 };
    const char *text = escape_latex(arena, heading), *blank = strchr(text, ' ');
    return blank && count_characters(heading) >= LONG
               ? arena_printf(arena, "\\shortstack[r]{\\strut %.*s\\\\%s}", (int)(blank - text), text,
                              blank + 1)
               : text;
}

// A note spans the empty columns, or takes a line of its own under a row that has few of those.
static void write_latex_row(Text *out, const Table *table, int row) {
    int columns = table->columns.count, filled = filled_columns(table, row);
    for (int column = 0; column < filled; column++)
        text_printf(out, "%s%s", column ? " & " : "",
                    cell(out, table, row, column, row < 0 ? latex_heading : escape_latex));
    if (row >= 0 && table->rows.at[row].note) {
        bool below = 2 * filled > columns;
        const char *beside = filled ? " & " : "";
        text_printf(out, "%s\\multicolumn{%d}{p{0.55\\linewidth}}{\\raggedright\\itshape %s}",
                    below ? " \\\\\n" : beside, below ? columns : columns - filled,
                    note(out, table, row, escape_latex));
    }
    text_add(out, " \\\\\n");
}

void table_write_latex(Text *out, const Table *table) {
    text_add(out, "\\begin{tabular}{");
    VEC_EACH (column, &table->columns)
        text_add(out, column->numeric ? "r" : "l");
    text_add(out, "}\n");
    for (int row = -1; row < table->rows.count; row++) {
        text_add(out, row <= 0 || table->rows.at[row].opens ? "\\hline\n" : "");
        write_latex_row(out, table, row);
    }
    text_add(out, "\\hline\n\\end{tabular}\n");
}

static void write_json_member(Text *out, const char *key, const char *value, bool numeric) {
    json_write(out, json_string(printable(out->arena, key)), JSON_ENCODE_ANY);
    text_add(out, ": ");
    if (value && !numeric)
        json_write(out, json_string(printable(out->arena, value)), JSON_ENCODE_ANY);
    else
        text_add(out, value ? value : "null");
}

void table_write_json(Text *out, const Table *table) {
    text_printf(out, "{\"version\": %d, \"rows\": [", JSON_VERSION);
    VEC_EACH (row, &table->rows) {
        text_add(out, row == table->rows.at ? "\n  {" : ",\n  {");
        for (int i = 0; i < table->columns.count; i++) {
            write_json_member(out, table->columns.at[i].heading, row->cells[i], table->columns.at[i].numeric);
            text_add(out, ", ");
        }
        write_json_member(out, "note", row->note, false);
        text_add(out, "}");
    }
    text_add(out, "\n]}\n");
}
