// Manhattan distances. A thread sums a tile of 8 x 4 pairs in registers, and never waits for
// another, so a plain loop over the threads runs this same source on a CPU.
//
//   x (strips, words, n) and y (strips, words, m)   a word of bytes holds four features
//   distances (strips, n, m)                        each strip's sums

#define UNROLL _Pragma("unroll")

__device__ __forceinline__ float abs_difference(float a, float b) { return fabsf(a - b); }
__device__ __forceinline__ double abs_difference(double a, double b) { return fabs(a - b); }
__device__ __forceinline__ unsigned abs_difference(unsigned a, unsigned b) { return __vsadu4(a, b); }

template <class T>
__device__ __forceinline__ void sum_tile(
    const T* __restrict__ x, const T* __restrict__ y, int strips, int n, int m, int words, double* distances
) {
    const int column_stride = (m + 3) / 4, tiles = (n + 7) / 8 * column_stride;
    const int index = blockIdx.x * blockDim.x + threadIdx.x, thread = index % tiles;
    const long long strip = index / tiles;
    if (strip >= strips) return;
    x += strip * words * n, y += strip * words * m, distances += strip * n * m;
    // The thread's other columns follow at intervals of column_stride.
    const int row = thread / column_stride * 8, column = thread % column_stride;
    T sums[8][4] = {};
    for (int word = 0; word < words; word++, x += n, y += m) {
        T a[8], b[4];
        UNROLL for (int i = 0; i < 8; i++) a[i] = x[min(row + i, n - 1)];
        UNROLL for (int j = 0; j < 4; j++) b[j] = y[min(column + j * column_stride, m - 1)];
        UNROLL for (int i = 0; i < 8; i++) {
            UNROLL for (int j = 0; j < 4; j++) sums[i][j] += abs_difference(a[i], b[j]);
        }
    }
    UNROLL for (int i = 0; i < 8; i++) {
        UNROLL for (int j = 0; j < 4; j++) {
            if (row + i < n && column + j * column_stride < m)
                distances[(long long)(row + i) * m + column + j * column_stride] = sums[i][j];
        }
    }
}

extern "C" __global__ void of_float32(
    const float* x, const float* y, int strips, int n, int m, int words, double* to
) {
    sum_tile(x, y, strips, n, m, words, to);
}

extern "C" __global__ void of_float64(
    const double* x, const double* y, int strips, int n, int m, int words, double* to
) {
    sum_tile(x, y, strips, n, m, words, to);
}

extern "C" __global__ void of_uint8(
    const unsigned* x, const unsigned* y, int strips, int n, int m, int words, double* to
) {
    sum_tile(x, y, strips, n, m, words, to);
}
