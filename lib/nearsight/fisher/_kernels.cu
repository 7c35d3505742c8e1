// Posteriors and their weighted sums, as _model.py defines them.
//
// K and D are macros: the numbers of Gaussians and features, padded to multiples of 16 and 8.
// Each thread keeps a tile of results in registers and reads through the cache. Threads never wait
// for one another, so a plain loop over them runs this same source on a CPU.
//
//   points               (D, stride)  centred; stride is a multiple of 4
//   means, precisions    (D, K)
//   constants            (K)
//   log_joint            (stride, K)  log w N(x | mean, variance)
//   maxima, scales       (stride)     a posterior is exp(log_joint - maximum) * scale

#define UNROLL _Pragma("unroll")

__device__ __forceinline__ void load4(float* to, const float* __restrict__ from) {
    const float4 v = *reinterpret_cast<const float4*>(from);
    to[0] = v.x, to[1] = v.y, to[2] = v.z, to[3] = v.w;
}

// A thread takes 4 points through all Gaussians, 16 at a time, and keeps a running log-sum-exp.
extern "C" __global__ void log_sum_exp(
    const float* __restrict__ points, const float* __restrict__ means,
    const float* __restrict__ precisions, const float* __restrict__ constants, int stride,
    float* __restrict__ log_joint, float* __restrict__ maxima, float* __restrict__ scales
) {
    const int first = 4 * (blockIdx.x * blockDim.x + threadIdx.x);
    if (first >= stride) return;
    float maximum[4] = {-3e38f, -3e38f, -3e38f, -3e38f}, total[4] = {};

    for (int k = 0; k < K; k += 16) {
        float sums[4][16] = {};
        for (int d = 0; d < D; d++) {
            float x[4], mean[16], precision[16];
            load4(x, points + (long long)d * stride + first);
            UNROLL for (int j = 0; j < 16; j += 4) {
                load4(mean + j, means + d * K + k + j);
                load4(precision + j, precisions + d * K + k + j);
            }
            UNROLL for (int i = 0; i < 4; i++) {
                UNROLL for (int j = 0; j < 16; j++) {
                    const float u = x[i] - mean[j];
                    sums[i][j] += u * u * precision[j];
                }
            }
        }
        UNROLL for (int i = 0; i < 4; i++) {
            float* row = sums[i];
            float new_maximum = maximum[i];
            UNROLL for (int j = 0; j < 16; j++) {
                row[j] = constants[k + j] - 0.5f * row[j];
                new_maximum = fmaxf(new_maximum, row[j]);
            }
            total[i] *= expf(maximum[i] - new_maximum);
            maximum[i] = new_maximum;
            UNROLL for (int j = 0; j < 16; j++) total[i] += expf(row[j] - new_maximum);
            UNROLL for (int j = 0; j < 16; j += 4) {
                *reinterpret_cast<float4*>(log_joint + (long long)(first + i) * K + k + j) =
                    make_float4(row[j], row[j + 1], row[j + 2], row[j + 3]);
            }
        }
    }
    UNROLL for (int i = 0; i < 4; i++) {
        maxima[first + i] = maximum[i];
        scales[first + i] = 1.0f / total[i];
    }
}

// A thread sums one span of points for 4 Gaussians and 8 features in float32, then adds to the
// span's group in float64. Posteriors are formed on the way and never stored.
//
//   spans    (n_spans, 3)         first point, end, group
//   counts   (groups, K)
//   moments  (groups, 2, D, K)
extern "C" __global__ void accumulate(
    const float* __restrict__ points, const float* __restrict__ means, int stride,
    const float* __restrict__ log_joint, const float* __restrict__ maxima,
    const float* __restrict__ scales, const int* __restrict__ spans, int n_spans, float cutoff,
    double* counts, double* moments
) {
    const long long thread = (long long)blockIdx.x * blockDim.x + threadIdx.x;
    const int k = thread % (K / 4) * 4, d = thread / (K / 4) % (D / 8) * 8;
    const int span = thread / (K / 4 * (D / 8));
    if (span >= n_spans) return;
    const int start = spans[3 * span], stop = spans[3 * span + 1];
    const long long group = spans[3 * span + 2];

    float mean[8][4], count[4] = {}, first_sums[8][4] = {}, second_sums[8][4] = {};
    UNROLL for (int e = 0; e < 8; e++) load4(mean[e], means + (d + e) * K + k);

    for (int first = start / 4 * 4; first < stop; first += 4) {
        float maximum[4], scale[4], posterior[4][4];
        load4(maximum, maxima + first);
        load4(scale, scales + first);
        UNROLL for (int i = 0; i < 4; i++) {
            const bool inside = start <= first + i && first + i < stop;
            load4(posterior[i], log_joint + (long long)(first + i) * K + k);
            UNROLL for (int j = 0; j < 4; j++) {
                const float p = expf(posterior[i][j] - maximum[i]) * scale[i];
                posterior[i][j] = inside && p >= cutoff ? p : 0.0f;
                count[j] += posterior[i][j];
            }
        }
        UNROLL for (int e = 0; e < 8; e++) {
            float x[4];
            load4(x, points + (long long)(d + e) * stride + first);
            UNROLL for (int i = 0; i < 4; i++) {
                UNROLL for (int j = 0; j < 4; j++) {
                    const float u = x[i] - mean[e][j], weighted = posterior[i][j] * u;
                    first_sums[e][j] += weighted;
                    second_sums[e][j] += weighted * u;
                }
            }
        }
    }
    UNROLL for (int j = 0; j < 4; j++) {
        if (d == 0) atomicAdd(counts + group * K + k + j, (double)count[j]);
        UNROLL for (int e = 0; e < 8; e++) {
            double* first_moment = moments + (2 * group * D + d + e) * K + k + j;
            atomicAdd(first_moment, (double)first_sums[e][j]);
            atomicAdd(first_moment + D * K, (double)second_sums[e][j]);
        }
    }
}
