/* All that differs between OpenCL C and CUDA. Kernels are written in what this leaves in common:
 * C, with vectors of four that have x, y, z and w and take +, - and *, and a float8 that has
 * two of those, lo and hi, and takes + and *. */
#ifndef XS_DEVICE_COMMON_DIALECT_H
#define XS_DEVICE_COMMON_DIALECT_H

#ifdef __OPENCL_VERSION__

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

typedef int int32_t;
typedef long int64_t;

#define KERNEL(items) __kernel __attribute__((reqd_work_group_size(items, 1, 1))) void
#define FUNCTION static inline __attribute__((always_inline))
#define GLOBAL __global
#define LOCAL __local  /* Of a pointer. */
#define SHARED __local /* Of an array. */
#define QUAD(type, x, y, z, w) ((type)(x, y, z, w))
#define OCTET(lo, hi) ((float8)(lo, hi))
#define ITEM ((int)get_local_id(0))
#define GROUP_X ((int64_t)get_group_id(0))
#define GROUP_Y ((int64_t)get_group_id(1))
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define GLOBAL_BARRIER() barrier(CLK_GLOBAL_MEM_FENCE)

FUNCTION float widen_half(ushort bits)
{
    return vload_half(0, (const half *)&bits);
}

FUNCTION float4 widen_halves(uint low, uint high)
{
    const uint2 bits = (uint2)(low, high);
    return vload_half4(0, (const half *)&bits);
}

FUNCTION ushort narrow_half(float x)
{
    ushort bits;
    vstore_half_rte(x, 0, (half *)&bits);
    return bits;
}

#else

#include <cuda_fp16.h>
#include <stdint.h>

typedef unsigned char uchar;

#define KERNEL(items) extern "C" __global__ __launch_bounds__(items) void
#define FUNCTION __device__ __forceinline__
#define GLOBAL
#define LOCAL
#define SHARED __shared__
#define QUAD(type, x, y, z, w) (type{x, y, z, w})
#define ITEM ((int)threadIdx.x)
#define GROUP_X ((int64_t)blockIdx.x)
#define GROUP_Y ((int64_t)blockIdx.y)
#define BARRIER __syncthreads
#define GLOBAL_BARRIER __syncthreads

#define as_float __uint_as_float
#define as_uint __float_as_uint
#define as_double __longlong_as_double
#define atomic_or atomicOr
#define popcount __popcll
#define widen_half(bits) __half2float(__ushort_as_half(bits))
#define narrow_half(x) __half_as_ushort(__float2half_rn(x))
#define widen_halves(low, high)                                                                    \
    QUAD(float4, widen_half(low), widen_half((low) >> 16), widen_half(high),                       \
         widen_half((high) >> 16))

template <typename T> struct __align__(16) quad
{
    T x, y, z, w;
};
#define float4 quad<float>
#define double4 quad<double>
#define uint4 quad<uint>

#define BY_PARTS(op)                                                                               \
    template <typename T> FUNCTION quad<T> operator op(quad<T> a, quad<T> b)                       \
    {                                                                                              \
        return {a.x op b.x, a.y op b.y, a.z op b.z, a.w op b.w};                                   \
    }
BY_PARTS(+)
BY_PARTS(-)
BY_PARTS(*)

struct float8 {
    float4 lo, hi;
};
#define OCTET(lo, hi) (float8{lo, hi})

#define BY_HALVES(op)                                                                              \
    FUNCTION float8 operator op(float8 a, float8 b)                                                \
    {                                                                                              \
        return {a.lo op b.lo, a.hi op b.hi};                                                       \
    }
BY_HALVES(+)
BY_HALVES(*)

#endif

#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")
#define SPLAT(type, x) QUAD(type, x, x, x, x)
#define LESSER(a, b) ((a) < (b) ? (a) : (b))

/* An array is passed as a buffer and an offset in bytes. */
#define ARRAY(name) GLOBAL char *name##_buffer, int64_t name##_offset
#define AT(type, name) ((GLOBAL type *)(name##_buffer + name##_offset))

#endif
