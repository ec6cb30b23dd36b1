/* How a step of a packed slice finds its elements of x. See formats/analyser/merge.h. */
#ifndef XS_FORMATS_ANALYSER_PACKING_H
#define XS_FORMATS_ANALYSER_PACKING_H

enum xs_packing {
    XS_PACK_NOTHING,
    XS_PACK_SORTED,    /* ELL over rows of like length: an index for each row. */
    XS_PACK_DIAGONALS, /* DIA within the slice: one index, from which x is contiguous. */
    XS_PACK_COLUMNS,   /* BSR with blocks of one column: one index, for all the rows. */
};

enum { XS_MIN_SLICE_ROWS = 8, XS_MAX_SLICE_ROWS = 16 };

#endif
