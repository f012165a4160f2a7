#pragma once

#include <nanobind/nanobind.h>

#include <memory>
#include <string>
#include <string_view>
#include <type_traits>

// Rules for the GIL. A callback needs it, and a call into the engine can wait for a callback, so the engine
// is never called with the GIL held.

namespace hotgraph::python {

namespace nb = nanobind;

/// Releases the GIL. A daemon thread that outlives the interpreter blocks for ever in the destructor.
class WithoutGil {
 public:
  WithoutGil() : state_(PyEval_SaveThread()) {}
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil();

 private:
  PyThreadState* state_;
};

/// Takes the GIL on any thread, unless the interpreter has begun to exit.
class WithGil {
 public:
  WithGil();
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;
  ~WithGil();

  explicit operator bool() const { return entered_; }

 private:
  bool entered_ = false;
  PyGILState_STATE state_{};
};

/// Why a callback fails when `WithGil` does.
inline constexpr const char* exiting_message = "the Python interpreter is exiting";

/// A reference that any thread may drop. One that outlives the interpreter is never released.
using Held = std::shared_ptr<PyObject>;
[[nodiscard]] Held hold(nb::handle object);

/// A Python function that the engine may hold. While Python has this wrapper, the garbage collector sees the
/// engine's reference as the wrapper's, and so can collect a cycle that goes through the engine.
struct HeldFunction {
  Held held;
};

/// Calls under `WithGil`. Returns null, with Python's error set, when the function raises.
[[nodiscard]] nb::object call_from_engine(const Held& function, const nb::tuple& arguments);

/// A `WarningHandler` that queues the message. `issue_warnings` raises it later on the user's thread, so that
/// Python's warning filters and stack apply.
void queue_warning(const std::string& message);
void issue_warnings();

/// For `atexit`: lets queued work and running callbacks end, and then keeps the engine's threads out.
void leave_interpreter();

/// Runs `body` without the GIL, and then issues the warnings that have gathered.
template <class Body>
auto call_engine(Body body) {
  const auto run = [&] {
    const WithoutGil released;
    return body();
  };
  if constexpr (std::is_void_v<decltype(body())>) {
    run();
    issue_warnings();
  } else {
    auto result = run();
    issue_warnings();
    return result;
  }
}

/// Replaces bytes that are not UTF-8, which a quoted line of the user's may hold.
[[nodiscard]] nb::str to_str(std::string_view text);

}  // namespace hotgraph::python
