// What generated kernels tell the host and the graph. `Fault` and `DecisionState` have the layouts of the
// host's structs of those names.

extern "C" __device__ void cudaGraphSetConditional(unsigned long long handle, unsigned value);

namespace hg {

struct Fault {
  i32 code;
  u32 term;
  i64 ticket;
  i64 value;
};

// What an expression gives after a fault.
struct Zero {
  template <class T>
  HG_INLINE operator T() const {
    return T{};
  }
};

// A thread's own fault. It stays in registers until the thread ends.
struct Failure {
  i32 code = 0;
  u32 term = 0;
  i64 value = 0;

  HG_INLINE Zero note(i32 new_code, u32 new_term, i64 new_value) {
    code = new_code;
    term = new_term;
    value = new_value;
    return {};
  }

  // Only threads of one device compete for the record, so an atomic of device scope picks its one writer.
  // The code goes last, for a host that looks while kernels run.
  HG_INLINE void report(Fault* record, i64 ticket) const {
    volatile Fault* fault = record;
    if (code == 0 || fault->code != 0 || atomicCAS(&record->code, 0, fault_being_written) != 0) return;
    fault->term = term;
    fault->ticket = ticket;
    fault->value = value;
    __threadfence_system();
    atomicExch(&record->code, code);
  }

  HG_INLINE void settle(Fault* record, i64 ticket) {
    report(record, ticket);
    code = 0;
  }
};

struct DecisionState {
  i64 iterations;
  u32 values[2];
  u32 stopped;
};

HG_INLINE void decide(DecisionState* state, int number, u64 handle, u32 value) {
  state->values[number] = value;
  if (handle != 0) cudaGraphSetConditional(handle, value);
}

}  // namespace hg
