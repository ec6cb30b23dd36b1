/* The kernels' traffic with global memory. */
#ifndef BENCH_DEVICE_TRAFFIC_H
#define BENCH_DEVICE_TRAFFIC_H

/* Runs traffic_cases.c under Oclgrind, and prints its counts as a table of notes. */
void report_traffic(void);

#endif
