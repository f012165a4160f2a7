// An nvJitLink that must never be asked to link: one that is too old, or one that cannot tell its version.

#include <cstdlib>

extern "C" {

#ifdef HOTGRAPH_FAKE_HAS_VERSION
// UBSan compares the types of a function and of the pointer that calls it, by name.
enum nvJitLinkResult { NVJITLINK_SUCCESS };

nvJitLinkResult nvJitLinkVersion(unsigned* major, unsigned* minor) {
  *major = 11;
  *minor = 8;
  return NVJITLINK_SUCCESS;
}
#endif

void nvJitLinkCreate() { std::abort(); }
void nvJitLinkDestroy() { std::abort(); }
void nvJitLinkAddData() { std::abort(); }
void nvJitLinkComplete() { std::abort(); }
void nvJitLinkGetLinkedCubinSize() { std::abort(); }
void nvJitLinkGetLinkedCubin() { std::abort(); }
void nvJitLinkGetErrorLogSize() { std::abort(); }
void nvJitLinkGetErrorLog() { std::abort(); }
}
