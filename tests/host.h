// Enough of CUDA to run kernels whose threads never wait for one another, one thread at a time.
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <utility>

#define __global__
#define __device__
#define __forceinline__ inline

struct alignas(16) float4 { float x, y, z, w; };
inline float4 make_float4(float x, float y, float z, float w) { return {x, y, z, w}; }
inline void atomicAdd(double* to, double value) { *to += value; }
inline int min(int a, int b) { return a < b ? a : b; }
inline unsigned __vsadu4(unsigned a, unsigned b) {
    unsigned sum = 0;
    for (; a | b; a >>= 8, b >>= 8) sum += abs(int(a & 255) - int(b & 255));
    return sum;
}
static struct { unsigned x; } blockIdx, blockDim, threadIdx;

// As in cuLaunchKernel, each argument is read from its own address, as the kernel declares it.
template <class... T, size_t... I>
void launch(void (*kernel)(T...), unsigned blocks, unsigned threads, void** at, std::index_sequence<I...>) {
    blockDim.x = threads;
    for (blockIdx.x = 0; blockIdx.x < blocks; blockIdx.x++)
        for (threadIdx.x = 0; threadIdx.x < threads; threadIdx.x++) kernel(*(T*)at[I]...);
}

template <class... T>
int launch(void (*kernel)(T...), unsigned blocks, unsigned threads, void** at) {
    launch(kernel, blocks, threads, at, std::index_sequence_for<T...>());
    return sizeof...(T);
}

#define LAUNCHER(name) \
    extern "C" int launch_##name(unsigned blocks, unsigned threads, void** at) { \
        return launch(name, blocks, threads, at); \
    }
