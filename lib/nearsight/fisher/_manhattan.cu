// Manhattan distances. A thread sums a tile of 8 x 4 pairs in registers, and never waits for
// another, so a plain loop over the threads runs this same source on a CPU.
//
//   x (words, n) and y (words, m)   feature by feature; a word of bytes holds four features
//   distances (n, m)                is added to

#define UNROLL _Pragma("unroll")

__device__ __forceinline__ float gap(float a, float b) { return fabsf(a - b); }
__device__ __forceinline__ double gap(double a, double b) { return fabs(a - b); }
__device__ __forceinline__ unsigned gap(unsigned a, unsigned b) { return __vsadu4(a, b); }

template <class T>
__device__ __forceinline__ void add_tile(
    const T* __restrict__ x, const T* __restrict__ y, int n, int m, int words, double* distances
) {
    const int across = (m + 3) / 4, thread = blockIdx.x * blockDim.x + threadIdx.x;
    const int row = thread / across * 8, column = thread % across;  // and every `across` after it
    if (row >= n) return;
    T sums[8][4] = {};
    for (int word = 0; word < words; word++, x += n, y += m) {
        T a[8], b[4];
        UNROLL for (int i = 0; i < 8; i++) a[i] = x[min(row + i, n - 1)];
        UNROLL for (int j = 0; j < 4; j++) b[j] = y[min(column + j * across, m - 1)];
        UNROLL for (int i = 0; i < 8; i++) {
            UNROLL for (int j = 0; j < 4; j++) sums[i][j] += gap(a[i], b[j]);
        }
    }
    UNROLL for (int i = 0; i < 8; i++) {
        UNROLL for (int j = 0; j < 4; j++) {
            if (row + i < n && column + j * across < m)
                distances[(long long)(row + i) * m + column + j * across] += sums[i][j];
        }
    }
}

extern "C" __global__ void of_float32(const float* x, const float* y, int n, int m, int words, double* to) {
    add_tile(x, y, n, m, words, to);
}

extern "C" __global__ void of_float64(const double* x, const double* y, int n, int m, int words, double* to) {
    add_tile(x, y, n, m, words, to);
}

extern "C" __global__ void of_uint8(const unsigned* x, const unsigned* y, int n, int m, int words, double* to) {
    add_tile(x, y, n, m, words, to);
}
