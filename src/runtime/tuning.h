/* The constants that were measured on a processor: AMD's Zen 3, with which Zen 4 agrees, and for
 * SpMM also Intel's Ice Lake. They decide only how fast a job runs and the order of its sums.
 * Cycles are one core's. The sizes of the caches are read at run time. */
#ifndef XS_RUNTIME_TUNING_H
#define XS_RUNTIME_TUNING_H

/* ---- Threads ---- */

#define XS_CYCLES_WORTH_THREADS 12000 /* A parallel loop costs about 3000 to start. */

/* ---- What starting a row costs, in entries ---- */

#define XS_SPMM_ROW_WORK 3  /* SpMM */
#define XS_SPMV_ROW_WORK 2  /* SpMV */
#define XS_RANGE_ROW_WORK 4 /* The kernels that take ranges of rows */

/* ---- What a plan costs and saves, for each entry or row, from bench/python_plans.py ---- */

#define XS_REGROUPING_CYCLES 25.0 /* Sorting another format into rows. */
#define XS_SPMM_PLANNING_CYCLES 20.0
#define XS_REORDERING_CYCLES 150.0
#define XS_SPMM_SAVED_SHARE 0.33  /* Of a product without a plan, by rows; */
#define XS_SPMM_SCATTER_SHARE 1.0 /* and in another format, which takes twice as long. */
#define XS_SPMV_PLANNING_CYCLES 30.0
#define XS_SPMV_SAVED_CYCLES 0.8
#define XS_SPMV_SCATTER_CYCLES 2.5
#define XS_SDDMM_PLANNING_CYCLES 15.0
#define XS_SDDMM_LISTING_CYCLES 2.0 /* Which a call without a plan does on its way. */

/* ---- SpMM, from bench/spmm.c ---- */

#define XS_ENTRY_CYCLES 0.7          /* Reading an entry's column and value. */
#define XS_VECTOR_CYCLES 0.5         /* Multiplying into one vector of sums. */
#define XS_L1_MISS_CYCLES 1.0        /* What a line of B adds if it is not in L1, */
#define XS_L2_MISS_CYCLES 2.5        /* and on top of that if it is not in L2: from a near L3, */
#define XS_FAR_L2_MISS_CYCLES 6.0    /* and from one that a whole socket shares. */
#define XS_ROW_CYCLES 10.0           /* Starting and storing a row, */
#define XS_MISPREDICTION_CYCLES 15.0 /* and leaving its loop at an unforeseen length. */
#define XS_COPY_CYCLES 4.0           /* Moving a line from L2 and back. */
#define XS_GATHER_CYCLES 2.0         /* Fetching a value in the plan's order. */
#define XS_L3_SHARE_OF_SPMM 0.45     /* With more of L3 than this, B and C come from memory. */
#define XS_EARLY_GAIN 0.8            /* The part of its goal that reordering must reach early. */
#define XS_SHARED_FOR_WINDOWS 0.5    /* The part of the entries that must repeat a column. */

/* ---- Prefetching and SDDMM, from bench/sddmm.c ---- */

#define XS_BYTES_AHEAD 6144           /* How far to prefetch. */
#define XS_L3_SHARE_OF_ROWS 0.4       /* With more of L3 than this, rows come from memory. */
#define XS_MISSES_FOR_LONG_ROWS 0.125 /* The part of L2 misses that repays prefetching, */
#define XS_MISSES_FOR_SHORT_ROWS 0.3  /* which short rows need more of. */
#define XS_FULL_DENSITY 0.02          /* From which a window meets most rows twice. */

/* ---- SpMV's formats, from bench/spmv.c ---- */

#define XS_L2_BYTES_PER_CYCLE 30    /* For one core, */
#define XS_L3_BYTES_PER_CYCLE 18    /* of a matrix that is */
#define XS_MEMORY_BYTES_PER_CYCLE 6 /* read in order. */
#define XS_SPMV_ROW_CYCLES 19       /* By rows: starting one, */
#define XS_SPMV_ENTRY_CYCLES 0.8    /* an entry, */
#define XS_SPMV_GATHERED_CYCLES 2.5 /* and one whose value is out of order. */
#define XS_SLICE_VALUE_CYCLES 0.7   /* By slices: a value with an index of its own, */
#define XS_SLICE_GATHER_CYCLES 1.05 /* and fetching it if it is not constant. */

/* ---- SpGEMM, from bench/spgemm.c ---- */

#define XS_MERGED_ROWS 2        /* With more rows of B, hashing beats merging. */
#define XS_SORTED_TERMS 96      /* Up to which sorting beats scanning a bitmap. */
#define XS_COLUMNS_PER_TERM 256 /* A sparser row gains nothing from a wide array. */
#define XS_TERMS_FOR_GROUPS 12  /* With shorter rows of B, grouping costs too much. */
#define XS_TERM_CYCLES 2        /* Outside a group: a term, */
#define XS_ROW_OF_B_CYCLES 20   /* and starting a row of B. */

/* ---- SpMSpV, from bench/spmspv.c ---- */

#define XS_ROWS_PER_TERM_FOR_BITMAP 2048 /* The most rows of y that repay clearing a bitmap, */
#define XS_ROWS_PER_TERM_FOR_ARRAY 8     /* and an array of sums. */
#define XS_PUSH_CYCLES 2.5               /* A term that a column pushes, */
#define XS_PULL_CYCLES 1.5               /* an entry that a row pulls, */
#define XS_LINE_CYCLES 24.0              /* and starting either. */
#define XS_TERMS_PER_BAND_AND_COLUMN 10  /* A thread takes a band of rows, and looks at each */
#define XS_TERMS_PER_BAND 8192           /* column, so it must get this many terms */
#define XS_ROWS_PER_BAND 512             /* and rows. */

/* ---- The depth of a slab of B in GEMM, from bench/gemm.c ---- */

#define XS_STREAMED_DEPTH 32     /* Where B is read once, */
#define XS_FEW_ROWS_DEPTH 128    /* A has few rows, */
#define XS_TRANSPOSING_DEPTH 192 /* A must be transposed, */
#define XS_SLAB_DEPTH 512        /* and otherwise. */

#endif
