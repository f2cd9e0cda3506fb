// From a work tile's number to its indices. The host prepares the divisors, so the kernel only multiplies. It
// is both C and C++: the library includes it, and generated files carry a copy, for which a line `//- name
// ...` begins each part.
#pragma once

#define TWILL_ANYWHERE static inline

//- Divisor divided
typedef struct Divisor {
    unsigned value, factor, shift;
} Divisor;

// It is exact for any `n` below 2^31.
TWILL_ANYWHERE unsigned divided(unsigned n, Divisor by) {
    return (unsigned)((unsigned long long)n * by.factor >> by.shift);
}

//- left_over
TWILL_ANYWHERE unsigned left_over(unsigned n, Divisor by) {
    return n - divided(n, by) * by.value;
}

//- divisor_make
TWILL_ANYWHERE Divisor divisor_make(unsigned value) {
    Divisor by = {value, 0, 31};
    while (1ULL << (by.shift - 31) < value)
        by.shift++;
    by.factor = value ? (unsigned)(((1ULL << by.shift) + value - 1) / value) : 0;
    return by;
}

//- Bands
// A plane that is walked in bands of rows, down each column in turn. The work tiles that run at one time then
// lie close together, and share their data in L2.
typedef struct Bands {
    Divisor plane, band; // their points
    Divisor rows, last_rows;
    unsigned height, last_top;
} Bands;

//- bands_make
TWILL_ANYWHERE Bands bands_make(unsigned height, unsigned width, unsigned most_rows) {
    const unsigned rows = height < most_rows ? height : most_rows;
    const unsigned last_top = rows ? height / rows * rows : 0;
    const Bands bands = {divisor_make(height * width),
                         divisor_make(rows * width),
                         divisor_make(rows),
                         divisor_make(height - last_top),
                         height,
                         last_top};
    return bands;
}

//- BandPoint band_point
typedef struct BandPoint {
    unsigned row, column;
} BandPoint;

TWILL_ANYWHERE BandPoint band_point(unsigned n, const Bands *bands) {
    const unsigned top = divided(n, bands->band) * bands->rows.value;
    const unsigned within = left_over(n, bands->band);
    const Divisor rows = top == bands->last_top ? bands->last_rows : bands->rows;
    const BandPoint point = {top + left_over(within, rows), divided(within, rows)};
    return point;
}

//- set_size
// Of `points` whose data would fill a set so many times, how many make one. It is a multiple of `step`.
TWILL_ANYWHERE unsigned set_size(unsigned points, double fills, unsigned step) {
    const unsigned sets = fills < points ? (unsigned)fills + 1 : points;
    return sets ? ((points - 1) / sets / step + 1) * step : step;
}
