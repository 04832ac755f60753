/* Preloaded in place of the CUDA runtime. It describes one H100, and runs nothing. */
#include <driver_types.h>
#include <string.h>

int cudaGetDeviceProperties(struct cudaDeviceProp *card, int device) {
  memset(card, 0, sizeof *card);
  strcpy(card->name, "A model of an H100");
  card->major = 9;
  card->multiProcessorCount = 132;
  card->warpSize = 32;
  card->totalGlobalMem = 80ull << 30;
  card->l2CacheSize = 50 << 20;
  card->regsPerMultiprocessor = 65536;
  card->maxThreadsPerBlock = 1024;
  card->maxThreadsPerMultiProcessor = 2048;
  card->sharedMemPerBlock = 48 << 10;
  card->sharedMemPerBlockOptin = 227 << 10;
  card->sharedMemPerMultiprocessor = 228 << 10;
  card->maxGridSize[0] = 0x7fffffff;
  card->maxGridSize[1] = card->maxGridSize[2] = 0xffff;
  return 0;
}

#define ANSWER(name, value) int name(int *out) { *out = value; return 0; }
ANSWER(cudaGetDeviceCount, 1)
ANSWER(cudaGetDevice, 0)
ANSWER(cudaDriverGetVersion, 13000)

int cudaDeviceGetStreamPriorityRange(int *least, int *most) { *least = 0; *most = -5; return 0; }
int cudaStreamIsCapturing(void *stream, int *status) { *status = 0; return 0; }
int cudaStreamGetCaptureInfo(void *stream, int *status) { *status = 0; return 0; }
int cudaPointerGetAttributes(struct cudaPointerAttributes *out, const void *pointer) {
  memset(out, 0, sizeof *out);
  return 0;
}
int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *active) {
  *flags = 0;
  *active = 1;
  return 0;
}

#define SUCCEED(name) int name() { return 0; }
SUCCEED(cudaDeviceSynchronize)
SUCCEED(cudaEventCreateWithFlags)
SUCCEED(cudaEventDestroy)
SUCCEED(cudaEventRecord)
SUCCEED(cudaEventRecordWithFlags)
SUCCEED(cudaGetLastError)
SUCCEED(cudaPeekAtLastError)
SUCCEED(cudaSetDevice)
SUCCEED(cudaStreamSynchronize)
SUCCEED(cudaStreamWaitEvent)
SUCCEED(cudaThreadExchangeStreamCaptureMode)
