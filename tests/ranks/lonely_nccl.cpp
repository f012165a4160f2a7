// Stands in for an NCCL whose partner never comes: an allreduce waits in the launch, and a broadcast waits
// while it is recorded, as for a new connection. Both give up after half a minute. An allgather needs no
// partner, and says on stdout that it was sent.
#include <dlfcn.h>

#include <chrono>
#include <cstddef>
#include <cstdio>
#include <thread>

namespace {

void wait_in_vain(void* /*unused*/) { std::this_thread::sleep_for(std::chrono::seconds{30}); }

void announce(void* /*unused*/) {
  std::puts("sent");
  std::fflush(stdout);
}

int enqueue(void* stream, void (*function)(void*)) {
  using Launch = int(void*, void (*)(void*), void*);
  auto* launch = reinterpret_cast<Launch*>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuLaunchHostFunc"));
  return launch(stream, function, nullptr);
}

}  // namespace

extern "C" {

int ncclAllReduce(const void*, void*, std::size_t, int, int, void*, void* stream) {
  return enqueue(stream, wait_in_vain);
}

int ncclAllGather(const void*, void*, std::size_t, int, void*, void* stream) {
  return enqueue(stream, announce);
}

int ncclBroadcast() {
  wait_in_vain(nullptr);
  return 0;
}

int ncclCommInitRank(void** communicator) {
  *communicator = communicator;
  return 0;
}

int ncclGetUniqueId() { return 0; }
int ncclSend() { return 0; }
int ncclRecv() { return 0; }
int ncclGroupStart() { return 0; }
int ncclGroupEnd() { return 0; }
const char* ncclGetErrorString() { return ""; }
const char* ncclGetLastError() { return ""; }
}
